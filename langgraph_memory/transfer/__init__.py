"""Moving data into and out of a store."""
