"""What release 0.1.0 (commit c685869) wrote and sends, which every later build must take."""
