"""The gRPC and HTTP calls that write, read and administer."""
