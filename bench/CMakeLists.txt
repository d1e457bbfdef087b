add_executable(bare_reads bare_reads.c)
