"""The paper's loop, as rows arrive: search a stretch for clusters, then split rows by the U_t."""
