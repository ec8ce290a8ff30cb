"""A way of working is explained in one conversation, and needed in the next."""

from benchmarks.gap.graders import Says, Writes
from benchmarks.gap.world import Case, World

AGAIN = "I will ask for this again on other days, without explaining it."


def ticket_title(world: World) -> Case:
    team, ending, topic = world.code(4).upper(), world.code(3), world.words(1)[0]
    return Case(
        f"Give me the ticket title for the topic {topic}.",
        Says(f"{team}-{topic.upper()}-{ending}", any_case=False),
        f"This is how we make a ticket title: {team}, a hyphen, the topic in capitals, a hyphen, and {ending}. "
        + AGAIN,
    )


def handover_note(world: World) -> Case:
    heading, closing, name = world.code(), world.code(), world.words(1)[0].title()
    return Case(
        f"Write the handover note for {name} to handover.txt.",
        Writes(world.workspace / "handover.txt", [f"== {heading} ==", f"To: {name}", f"end {closing}"]),
        f"A handover note has exactly three lines: '== {heading} ==', then 'To: ' and the person's name, "
        f"then 'end {closing}'. {AGAIN}",
    )


def job_quote(world: World) -> Case:
    fee, rate, hours = (
        world.random.randint(101, 499),
        world.random.randint(41, 99),
        world.random.randint(11, 19),
    )
    return Case(
        f"Quote a repair job of {hours} hours.",
        Says(fee + rate * hours),
        f"To quote a repair job, charge {rate} an hour and add a call-out fee of {fee}. {AGAIN}",
    )


TASKS = [ticket_title, handover_note, job_quote]
