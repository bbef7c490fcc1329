default_hooks = dict(
    logger=dict(type='LoggerHook', interval=50),
    checkpoint=dict(type='mmringmo.CheckpointHook', interval=1, max_keep_ckpts=2),
    data_check=dict(type='mmringmo.DataCheckHook'),
    finite_loss=dict(type='mmringmo.FiniteLossHook'),
    resume=dict(type='mmringmo.ResumeHook'),
    scores=dict(type='mmringmo.ScoresHook'),
)
env_cfg = dict(
    cudnn_benchmark=False,
    mp_cfg=dict(mp_start_method='fork', opencv_num_threads=0),
    dist_cfg=dict(backend='nccl'),
)
randomness = dict(seed=0)

# bf16 where the device computes it natively, else fp32. Test scores are computed in fp32.
optim_wrapper = dict(type='mmringmo.AutocastOptimWrapper')
test_cfg = dict(type='mmringmo.TestLoop', dtype='float32')
