"""Train a convolutional network on handwritten digits, as a fluid user wrote it in 2020, then serve it.

    python examples/digits.py [MODEL_FOLDER]

The images are the 1,797 digits that ship with scikit-learn: the test set of "Optical Recognition of Handwritten
Digits" by E. Alpaydin and C. Kaynak (UCI Machine Learning Repository, 1998, CC BY 4.0).
"""

import argparse
import subprocess
import sys

import numpy as np
from sklearn.datasets import load_digits
from tqdm import tqdm

import paddle
import paddle.fluid as fluid

EPOCHS, BATCH_SIZE, HELD_OUT = 20, 32, 360


def load_data():
    digits = load_digits()
    images = (digits.images[:, None] / 16).astype("float32")
    order = np.random.RandomState(0).permutation(len(images))
    train, test = order[HELD_OUT:], order[:HELD_OUT]
    return (images[train], digits.target[train]), (images[test], digits.target[test])


def network(image):
    hidden = image
    for filters in (32, 64):
        hidden = fluid.layers.conv2d(hidden, filters, 3, padding=1, bias_attr=False)
        hidden = fluid.layers.batch_norm(hidden, act="relu")
        hidden = fluid.layers.pool2d(hidden, pool_size=2, pool_stride=2)
    return fluid.layers.fc(fluid.layers.dropout(hidden, 0.25), 10, act="softmax")


def train(folder):
    (images, labels), _ = load_data()
    shuffler = np.random.RandomState(1)

    def reader():
        for index in shuffler.permutation(len(images)):
            yield images[index], labels[index]

    fluid.default_startup_program().random_seed = fluid.default_main_program().random_seed = 1
    image = fluid.layers.data("image", [1, 8, 8], dtype="float32")
    label = fluid.layers.data("label", [1], dtype="int64")
    probabilities = network(image)
    loss = fluid.layers.mean(fluid.layers.cross_entropy(probabilities, label))
    rate = fluid.layers.piecewise_decay([500, 750], [0.02, 0.005, 0.001])
    fluid.optimizer.Momentum(rate, 0.9, regularization=fluid.regularizer.L2Decay(1e-4)).minimize(loss)

    place = fluid.CPUPlace()
    exe = fluid.Executor(place)
    exe.run(fluid.default_startup_program())
    feeder = fluid.DataFeeder([image, label], place)
    epochs = tqdm(range(EPOCHS), desc="Training", unit="epoch")
    for _ in epochs:
        batches = paddle.batch(reader, BATCH_SIZE)()
        losses = [exe.run(feed=feeder.feed(batch), fetch_list=[loss])[0][0] for batch in batches]
        epochs.set_postfix(loss=f"{np.mean(losses):.4f}")
    fluid.io.save_inference_model(folder, ["image"], [probabilities], exe)
    print(f"Saved the model in {folder}", flush=True)


def serve(folder):
    _, (images, labels) = load_data()
    exe = fluid.Executor(fluid.CPUPlace())
    program, feed_names, targets = fluid.io.load_inference_model(folder, exe)
    (probabilities,) = exe.run(program, feed={feed_names[0]: images}, fetch_list=targets)
    print(f"Held-out accuracy on {len(labels)} digits: {np.mean(probabilities.argmax(1) == labels):.2%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Train on handwritten digits, then load the model in a new process.")
    parser.add_argument("folder", nargs="?", default="build/digits_model", help="where the model goes")
    parser.add_argument("--serve", action="store_true", help="only load the model and score it")
    options = parser.parse_args()
    if options.serve:
        serve(options.folder)
    else:
        train(options.folder)
        subprocess.run([sys.executable, __file__, options.folder, "--serve"], check=True)
