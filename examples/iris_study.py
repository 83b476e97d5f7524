"""The classic ELM study on Fisher's Iris data: width, regularisation, and back-propagation for comparison.

python examples/iris_study.py [FOLDER]
"""

import subprocess
import sys
from pathlib import Path

from sklearn.datasets import load_iris
from sklearn.model_selection import train_test_split

from edgeelm import ELMClassifier

iris = load_iris(as_frame=True)
species = iris.target_names[iris.target]
x_train, x_test, y_train, y_test = train_test_split(iris.data, species, test_size=0.3, random_state=42)

print("neurons  training  test    (sigmoid, C = 1000)")
for width in (10, 50, 100, 200):
    elm = ELMClassifier(width, "sigmoid", C=1000, effort="fast", random_state=42).fit(x_train, y_train)
    print(f"{width:7}  {elm.score(x_train, y_train):8.1%}  {elm.score(x_test, y_test):.1%}", flush=True)

# The 45 test rows must not choose anything, so the grid and the comparison cross-validate the other 105.
folder = Path(sys.argv[1] if len(sys.argv) > 1 else "iris-study")
folder.mkdir(parents=True, exist_ok=True)
x_train.assign(species=y_train).to_csv(folder / "iris.csv", index=False)
command = "edgeelm tune iris.csv --hidden 10,50,100,200 --activation sigmoid --seed 42 --compare -o heat-maps.png"
print(f"\n$ cd {folder}\n$ {command}", flush=True)
subprocess.run([sys.executable, "-m", *command.split()], cwd=folder, check=True)
