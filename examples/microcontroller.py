"""Train a small classifier, export it with 8-bit weights, and call it from C as firmware would.

python examples/microcontroller.py [OUTPUT_DIRECTORY]
"""

import shutil
import subprocess
import sys
from pathlib import Path

from sklearn.datasets import load_wine
from sklearn.model_selection import train_test_split

from boundnet import BoundedMLPClassifier, export_c
from boundnet.files.export import quantized

FIRMWARE_SOURCE = """#include <stdio.h>
#include "wine.h"

int main(void)
{
    const float readings[WINE_N_COLUMNS] = {READINGS};
    float probabilities[WINE_N_OUTPUTS];
    const int class_index = wine_predict(readings, probabilities);
    printf("C:      class %s, probability %.4f\\n", wine_classes[class_index], probabilities[class_index]);
    return 0;
}
"""


def main(output_directory="wine_firmware"):
    output_directory = Path(output_directory).resolve()
    output_directory.mkdir(exist_ok=True)
    X, X_test, y, y_test = train_test_split(*load_wine(return_X_y=True, as_frame=True), random_state=0)
    model = BoundedMLPClassifier((8,), random_state=0).fit(X, y)
    quantized_model = quantized(model, 8)
    exported = export_c(model, output_directory / "wine.c", bits=8, dtype="float32")
    print(f"Accuracy: {model.score(X_test, y_test):.1%}")
    print(f"With 8-bit weights: {quantized_model.score(X_test, y_test):.1%}")
    print(f"{exported.weights} weights; {exported.size} bytes of constants and {exported.stack} of stack")

    row = X_test[:1]
    readings = ", ".join(f"{value}f" for value in row.iloc[0])
    (output_directory / "main.c").write_text(FIRMWARE_SOURCE.replace("READINGS", readings))
    probability = quantized_model.predict_proba(row).max()
    print(f"Python: class {quantized_model.predict(row)[0]}, probability {probability:.4f}", flush=True)
    if shutil.which("cc") is None:
        print(f"No C compiler (cc) was found. The sources are in {output_directory}.")
        return
    subprocess.run(
        ["cc", "-std=c99", "-Os", "main.c", "wine.c", "-lm", "-o", "wine"], cwd=output_directory, check=True
    )
    subprocess.run([output_directory / "wine"], check=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
