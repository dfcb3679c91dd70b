# In place of default_runtime.py: curves and score maps for TensorBoard.
_base_ = ["default_runtime.py"]

default_hooks = dict(score_maps=dict(type="ScoreMapHook"))
visualizer = dict(vis_backends=[dict(type="LocalVisBackend"), dict(type="TensorboardVisBackend")])
