"""Data in parts: streams, shards and several processes. Only sums and a bounded sample leave a part."""
