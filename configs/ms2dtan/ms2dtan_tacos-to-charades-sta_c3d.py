# Trains and validates on TACoS, and tests on Charades-STA.
_base_ = ["ms2dtan_tacos_c3d.py"]

test_dataloader = dict(
    dataset=dict(ann_file="data/charades-sta/charades_sta_test.txt", features="data/charades-sta/c3d.hdf5")
)
