# Every figure here is the paper's own, and none was measured with this code.
# `reproduce` reads them from this file.
Collections:
- Name: RingMo-lite
  README: README.md
  Paper: {Title: 'RingMo-lite: A Remote Sensing Multi-task Lightweight Network with CNN-Transformer Hybrid
      Framework', URL: 'https://arxiv.org/abs/2309.09003'}
Models:
- Name: fdmim_ringmo-lite
  In Collection: RingMo-lite
  Config: configs/pretrain/fdmim_ringmo-lite.py
  Metadata: {Recipe: default}
  Results: []
- Name: pimask_ringmo-lite
  In Collection: RingMo-lite
  Config: configs/pretrain/pimask_ringmo-lite.py
  Metadata: {Recipe: default}
  Results: []
- Name: block-mask_ringmo-lite
  In Collection: RingMo-lite
  Config: configs/pretrain/block-mask_ringmo-lite.py
  Metadata: {Recipe: default}
  Results: []
- Name: ringmo-lite_ucm
  In Collection: RingMo-lite
  Config: configs/classify/ringmo-lite_ucm.py
  Metadata: {Recipe: default, Training Data: ucm}
  Results: []
- Name: ringmo-lite_ucm_paper
  In Collection: RingMo-lite
  Config: configs/classify/ringmo-lite_ucm_paper.py
  Metadata: {Recipe: paper, Training Data: ucm, Parameters (paper): 28294000, FLOPs (paper): 4494000000}
  Results:
  - Task: Scene Classification
    Dataset: UCM
    Training share: 0.8
    Metrics: {OA (paper): 99.05}
- Name: ringmo-lite_aid
  In Collection: RingMo-lite
  Config: configs/classify/ringmo-lite_aid.py
  Metadata: {Recipe: default, Training Data: aid}
  Results: []
- Name: ringmo-lite_aid_paper
  In Collection: RingMo-lite
  Config: configs/classify/ringmo-lite_aid_paper.py
  Metadata: {Recipe: paper, Training Data: aid, Parameters (paper): 28294000, FLOPs (paper): 4494000000}
  Results:
  - Task: Scene Classification
    Dataset: AID
    Training share: 0.2
    Metrics: {OA (paper): 93.86}
  - Task: Scene Classification
    Dataset: AID
    Training share: 0.5
    Metrics: {OA (paper): 96.54}
- Name: ringmo-lite_resisc45
  In Collection: RingMo-lite
  Config: configs/classify/ringmo-lite_resisc45.py
  Metadata: {Recipe: default, Training Data: resisc45}
  Results: []
- Name: ringmo-lite_resisc45_paper
  In Collection: RingMo-lite
  Config: configs/classify/ringmo-lite_resisc45_paper.py
  Metadata: {Recipe: paper, Training Data: resisc45, Parameters (paper): 28294000, FLOPs (paper): 4494000000}
  Results:
  - Task: Scene Classification
    Dataset: NWPU-RESISC45
    Training share: 0.1
    Metrics: {OA (paper): 89.85}
  - Task: Scene Classification
    Dataset: NWPU-RESISC45
    Training share: 0.2
    Metrics: {OA (paper): 93.25}
- Name: reppoints_ringmo-lite_dior
  In Collection: RingMo-lite
  Config: configs/detect/reppoints_ringmo-lite_dior.py
  Metadata: {Recipe: default, Training Data: dior}
  Results: []
- Name: reppoints_ringmo-lite_dior_paper
  In Collection: RingMo-lite
  Config: configs/detect/reppoints_ringmo-lite_dior_paper.py
  Metadata: {Recipe: paper, Training Data: dior, Parameters (paper): 37360000, FLOPs (paper): 196070000000}
  Results:
  - Task: Object Detection
    Dataset: DIOR
    Metrics: {AP50 (paper): 73.4}
- Name: rotated-fcos_ringmo-lite_fair1m
  In Collection: RingMo-lite
  Config: configs/detect-rotated/rotated-fcos_ringmo-lite_fair1m.py
  Metadata: {Recipe: default, Training Data: fair1m}
  Results: []
- Name: rotated-fcos_ringmo-lite_fair1m_paper
  In Collection: RingMo-lite
  Config: configs/detect-rotated/rotated-fcos_ringmo-lite_fair1m_paper.py
  Metadata: {Recipe: paper, Training Data: fair1m, Parameters (paper): 35110000, FLOPs (paper): 215700000000}
  Results:
  - Task: Oriented Object Detection
    Dataset: FAIR1M
    Metrics: {AP50 (paper): 44.1}
- Name: deeplabv3plus_ringmo-lite_isaid
  In Collection: RingMo-lite
  Config: configs/segment/deeplabv3plus_ringmo-lite_isaid.py
  Metadata: {Recipe: default, Training Data: isaid}
  Results: []
- Name: deeplabv3plus_ringmo-lite_isaid_paper
  In Collection: RingMo-lite
  Config: configs/segment/deeplabv3plus_ringmo-lite_isaid_paper.py
  Metadata: {Recipe: paper, Training Data: isaid, Parameters (paper): 41912000, FLOPs (paper): 38746000000}
  Results:
  - Task: Semantic Segmentation
    Dataset: iSAID
    Metrics: {mIoU (paper): 66.53}
- Name: deeplabv3plus_ringmo-lite_potsdam
  In Collection: RingMo-lite
  Config: configs/segment/deeplabv3plus_ringmo-lite_potsdam.py
  Metadata: {Recipe: default, Training Data: potsdam}
  Results: []
- Name: deeplabv3plus_ringmo-lite_potsdam_paper
  In Collection: RingMo-lite
  Config: configs/segment/deeplabv3plus_ringmo-lite_potsdam_paper.py
  Metadata: {Recipe: paper, Training Data: potsdam, Parameters (paper): 41912000, FLOPs (paper): 38746000000}
  Results:
  - Task: Semantic Segmentation
    Dataset: Potsdam
    Metrics: {OA (paper): 90.96}
- Name: diformer_ringmo-lite_levir-cd
  In Collection: RingMo-lite
  Config: configs/change/diformer_ringmo-lite_levir-cd.py
  Metadata: {Recipe: default, Training Data: levir-cd}
  Results: []
- Name: diformer_ringmo-lite_levir-cd_paper
  In Collection: RingMo-lite
  Config: configs/change/diformer_ringmo-lite_levir-cd_paper.py
  Metadata: {Recipe: paper, Training Data: levir-cd, Parameters (paper): 54380000, FLOPs (paper): 16840000000}
  Results:
  - Task: Change Detection
    Dataset: LEVIR-CD
    Metrics: {F1 (paper): 91.56, IoU (paper): 84.44, OA (paper): 99.15}
- Name: light_ringmo-lite_levir-cd
  In Collection: RingMo-lite
  Config: configs/change/light_ringmo-lite_levir-cd.py
  Metadata: {Recipe: 'default, with the light head', Training Data: levir-cd}
  Results: []
