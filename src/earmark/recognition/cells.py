"""What the locator's network says of each cell of 8×8 pixels, by channel."""

STRIDE = 8
# About an ear whose centre is near:
CENTRE = 0  # the logit that there is one
OFFSET = slice(1, 3)  # to that centre, in quarters of the ear's length
LENGTH = 3  # the logarithm of that length, over TYPICAL_LENGTH pixels
DOWN = slice(4, 6)  # a unit vector from the ear's top to its lobe
RIGHT = 6  # the logit that it is a right ear
TURN = 7  # of the head, from 0 in profile to 1 facing the camera
# About the cell itself:
SHOWN = 8  # the logit that it shows bare ear
PLACE = slice(9, 11)  # its ear coordinates
DOUBT = 11  # 2 + the logarithm of their expected error

TYPICAL_LENGTH = 48
