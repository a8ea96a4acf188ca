"""Runs one of MediaPipe's tasks inside its rig, and prints the result: `mediapipe_task.py TASK MODEL PIXELS.npy`."""

import json
import sys
from unittest.mock import MagicMock

import numpy as np


def main(task, model, pixels):
    sys.modules |= dict.fromkeys(["cv2", "matplotlib", "matplotlib.pyplot", "sounddevice"], MagicMock())  # for drawing
    import mediapipe as mp

    image = mp.Image(mp.ImageFormat.SRGB, np.load(pixels))
    if task == "classify":
        with mp.tasks.vision.ImageClassifier.create_from_model_path(model) as classifier:
            found = [[c.category_name, c.score] for c in classifier.classify(image).classifications[0].categories]
    else:
        with mp.tasks.vision.ObjectDetector.create_from_model_path(model) as detector:
            detections = detector.detect(image).detections
        found = [[d.categories[0].category_name, d.categories[0].score, vars(d.bounding_box)] for d in detections]
    print(json.dumps(found))


if __name__ == "__main__":
    main(*sys.argv[1:])
