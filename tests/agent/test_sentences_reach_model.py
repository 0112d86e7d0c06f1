"""Each sentence of a generated mail reaches both models, wherever in the mail it stands."""

import html
import json
import random
import re
import textwrap
from email.message import EmailMessage

import pytest

from tests.support.claude import reply
from tickets.mail.accepting import accept_mail

# The previous reply uses the same words, so that new sentences partly match it.
WORDS = ["we", "have", "looked", "into", "this", "for", "you", "thanks", "größe", "注文", "below"]
SEPARATORS = [
    "",
    "--",
    "-- ",
    "Sent from my iPhone",
    "________________",
    "-----Original Message-----",
    "---------- Forwarded message ---------",
    "From: Shop <help@shop.example>\nSent: Monday\nSubject: Re: Help",
    "On 5 Jan 2027, Shop <help@shop.example> wrote:",
    "> We have looked\n> into this for you.",
    "Thanks.",
]
TEMPLATES = [
    *("{}.", "{}?", "{}:", "> {}.", ">> {}.", "From: {}", "Date: {}", "-- \n{}"),
    *("On 5 Jan {} wrote:", "Sent from my {}", "We have looked into this for you. {}."),
]
MAILS_PER_SEED = 25


def generate_lines(generator, sentences):
    """Return the lines of a body, and append each new sentence in it to `sentences`."""
    lines = [generator.choice(["Thanks.", "Hello,", ""])]
    for _ in range(generator.randint(1, 8)):
        words = [*generator.choices(WORDS, k=generator.randint(0, 12))]
        words.insert(generator.randint(0, len(words)), f"k{generator.getrandbits(24):x}z")
        sentences.append(" ".join(words))
        wrapped = "\n".join(textwrap.wrap(sentences[-1], generator.choice([20, 72])))
        lines += generator.choices(SEPARATORS, k=generator.randint(0, 2))
        lines.append(generator.choice(TEMPLATES).format(wrapped))
    return "\n".join(lines).split("\n")


def render_html(lines):
    return "".join(
        f"<blockquote>{html.escape(line.lstrip('>'))}</blockquote>"
        if line.startswith(">")
        else f"<div>{html.escape(line)}</div>"
        for line in lines
    )


def generate_mail(generator, sentences):
    message, lines = EmailMessage(), generate_lines(generator, sentences)
    encoding = generator.choice(["8bit", "base64", "quoted-printable"])
    structure = generator.choice(["plain", "html", "alternative", "different", "mixed"])
    if structure == "html":
        message.set_content(render_html(lines), subtype="html", cte=encoding)
    else:
        message.set_content("\n".join(lines), cte=encoding)
    if structure == "alternative":
        message.add_alternative(render_html(lines), subtype="html")
    elif structure == "different":
        message.add_alternative(render_html(generate_lines(generator, sentences)), subtype="html")
    elif structure == "mixed":
        message.add_attachment(
            "\n".join(generate_lines(generator, sentences)), disposition="inline"
        )
    message["Subject"] = generator.choice(["Help", "Re: Help", "Fwd: Help"])
    return message


def normalize_words(text):
    return " ".join(re.findall(r"\w+", text))


@pytest.mark.parametrize("seed", range(3))
def test_each_sentence_is_in_the_triage_and_agent_requests(shop, claude, settings, seed):
    settings.MAX_TOKENS = settings.MAX_CENTS = 10**9
    shop.set_rules(runs_per_hour=1000)
    claude.otherwise = lambda request: [reply()]
    generator = random.Random(seed)
    for _ in range(MAILS_PER_SEED):
        customer, sentences = shop.customer(), []
        message = generate_mail(generator, sentences)
        message["From"] = customer.address
        if generator.random() < 0.6:
            ticket = customer.writes("Where is it?")
            message["In-Reply-To"] = ticket.row.messages.first().mail_id
        claude.requests.clear()

        accept_mail(message.as_bytes(), verified=True)
        shop.work()

        for request in (claude.requests[0], claude.lap_requests[0]):
            turn = json.loads(request["messages"][0]["content"])["messages"][-1]
            received = normalize_words(f"{turn['text']} {turn.get('quoted_text', '')}")
            assert [item for item in sentences if item not in received] == [], message.as_string()
