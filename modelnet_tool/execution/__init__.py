"""One ordered map, over this process, local workers or a Dask cluster."""
