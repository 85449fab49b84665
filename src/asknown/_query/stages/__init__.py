"""Work that is done before a job, and gives it keys, columns or a whole dataset."""
