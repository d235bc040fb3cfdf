# The build path of an OpenBench engine for SPSA, since OpenBench passes no variables of ours to make.
FEATURES = tune
include ../../Makefile
