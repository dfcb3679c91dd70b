Import:
  - configs/ms2dtan/metafile.yml
  - configs/2dtan/metafile.yml
  - configs/trm/metafile.yml
  - configs/mstrm/metafile.yml
