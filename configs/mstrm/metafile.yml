Collections:
- Name: MS-TRM
  README: configs/mstrm/README.md
Models:
- Name: mstrm-late-small_custom
  In Collection: MS-TRM
  Config: configs/mstrm/mstrm-late-small_custom.py
- Name: mstrm-late_activitynet_c3d-pca
  In Collection: MS-TRM
  Config: configs/mstrm/mstrm-late_activitynet_c3d-pca.py
- Name: mstrm-late_charades-sta_vgg
  In Collection: MS-TRM
  Config: configs/mstrm/mstrm-late_charades-sta_vgg.py
- Name: mstrm-late_tacos_c3d
  In Collection: MS-TRM
  Config: configs/mstrm/mstrm-late_tacos_c3d.py
- Name: mstrm-small-blind_custom
  In Collection: MS-TRM
  Config: configs/mstrm/mstrm-small-blind_custom.py
- Name: mstrm-small_custom
  In Collection: MS-TRM
  Config: configs/mstrm/mstrm-small_custom.py
- Name: mstrm_activitynet_c3d-pca
  In Collection: MS-TRM
  Config: configs/mstrm/mstrm_activitynet_c3d-pca.py
- Name: mstrm_charades-sta_vgg
  In Collection: MS-TRM
  Config: configs/mstrm/mstrm_charades-sta_vgg.py
- Name: mstrm_qvhighlights_clip
  In Collection: MS-TRM
  Config: configs/mstrm/mstrm_qvhighlights_clip.py
- Name: mstrm_tacos_c3d
  In Collection: MS-TRM
  Config: configs/mstrm/mstrm_tacos_c3d.py
