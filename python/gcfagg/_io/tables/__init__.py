"""Tables in text files, workbooks and Parquet: where they lie, and what their rows and columns are."""
