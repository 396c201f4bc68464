"""The jobs behind `pack`, `sample` and `normalize`: settle, survey, build, publish, summarise."""
