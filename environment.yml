# conda env create -f environment.yml && conda activate paragen-lite && paragen-lite run
name: paragen-lite
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - openjdk=17
  - pytorch>=2.13
  - torchvision>=0.28
  - filelock
  - gensim>=4.4
  - ipykernel
  - jaxtyping
  - joblib
  - jupyterlab
  - jupytext
  - matplotlib-base
  - numpy>=2
  - pandas
  - papermill
  - pillow
  - platformdirs
  - protobuf
  - py-cpuinfo
  - pycocoevalcap
  - safetensors
  - scikit-image
  - scikit-learn
  - seaborn
  - sentencepiece
  - textblob
  - timm
  - tqdm
  - transformers>=5
  - typer
  - pip
  - pip:
      - --editable .
