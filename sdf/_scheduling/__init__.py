"""Makes the march fast on each kind of processor, without changing the surface that it finds.

`scheduler` cuts the rays into tiles. For each tile, `culling` finds the instances of a large union
whose boxes it hits, and `pruning` evaluates only those; `reculling` repeats that as rays advance.
On an accelerator, `compaction` drops finished rays (stream compaction), and `pallas` can instead
run the whole march as one GPU kernel.
"""
