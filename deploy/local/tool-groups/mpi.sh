# Open MPI, to see that its ranks get their grace period.
tiers=(slow)
conda=(openmpi)
