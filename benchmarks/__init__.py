"""Time survsel and its peers: python -m benchmarks --help."""
