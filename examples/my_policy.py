import math

import brazo as bz


class MyUCB(bz.Policy):
    scale: float = 1.0

    def summarise(self, arm):  # when the arm is pulled
        return arm.mean, self.scale / math.sqrt(arm.pulls)

    def tick(self, now):  # once a round
        return math.sqrt(2 * math.log(now.t))

    def score(self, arm, confidence):  # for every arm; the top score is played
        mean, width = arm
        return mean + width * confidence
