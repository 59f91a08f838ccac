"""Tell the words that usually ask for a sight of something from those that ask for the word itself."""

import functools

from kinoseek.library.terms import STOP_WORDS, terms_of
from kinoseek.library.word_forms import forms_of
from kinoseek.models.probes import caption_bank

# Everyday subjects that the caption bank does not name.
_MORE_SUBJECTS = """
    alligator ant antelope bat bull butterfly camel cattle cheetah crab crocodile crow donkey dragon flamingo fox frog
    giraffe goat goose gorilla hamster hawk hen hippo insect jellyfish kangaroo koala lamb leopard lizard lobster mouse
    octopus ostrich otter owl panda peacock pig pigeon pony rat rhino rooster seagull seal snail squirrel swan tiger
    turkey turtle whale wolf worm zebra
    airplane balloon bike bulldozer canoe crane drone excavator ferry jeep jet lorry motorbike parachute plane sailboat
    satellite scooter skateboard sled snowboard submarine subway surfboard tank taxi tram van wheelchair yacht
    apple avocado bacon banana beer berry biscuit broccoli butter candy carrot cherry chocolate cocktail cookie corn
    doughnut garlic grape honey juice lemon melon milk mushroom noodle onion orange pancake peach pear pepper pie
    pineapple potato pumpkin rice sausage soup steak strawberry tea tomato watermelon wine
    accordion backpack basket bell bench boot broom cello crown curtain doll drum fan fence flute fork fridge glove gun
    hammer handbag harp hat helmet jacket kettle key kite ladder lamp lantern mask necklace oven pen pencil pillow
    saxophone scarf scissors shirt shoe sink spoon suitcase sword telescope tent toilet toothbrush trumpet umbrella vase
    violin wheel
    barn cactus canal canyon cathedral cave cemetery cliff dam explosion factory farm fire fog fountain glacier highway
    iceberg jungle lighthouse meadow moon mosque ocean palace pier planet pond pyramid rainbow rose skyscraper star
    storm sunflower sunrise sunset swamp temple tornado tower tulip tunnel valley vineyard windmill
    archery badminton ballet baseball bowling climbing clown cowboy cycling diving firefighter golf gymnastics karate
    nurse pilot rowing rugby sailing skating skiing soccer surfing volleyball yoga"""


def is_subject(term: str) -> bool:
    """Whether descriptions of everyday pictures use a term, in any of its forms."""
    return not forms_of(term).isdisjoint(_subjects())


@functools.cache
def _subjects() -> frozenset[str]:
    return frozenset(terms_of(" ".join([*caption_bank(), _MORE_SUBJECTS]))) - STOP_WORDS
