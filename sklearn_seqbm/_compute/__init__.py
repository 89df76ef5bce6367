"""Where the arithmetic runs: devices, threads, compilation and vector instructions."""
