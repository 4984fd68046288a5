"""Speed, memory and recovery. `make bench` runs all, and `python -m benchmarks NAME` runs one."""
