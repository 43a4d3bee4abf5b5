"""The worker: the debounce queue, and the process that works through it."""
