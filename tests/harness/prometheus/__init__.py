"""The other ends of Prometheus's protocols: scrape targets, remote read and remote write."""
