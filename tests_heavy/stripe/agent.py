"""An agent that knows nothing of Requal: agent.py BASE_URL API_KEY CHARGE AMOUNT...

It makes its refunds all at once, and prints each one's id, or the code of its error.
"""

import json
import sys
from concurrent.futures import ThreadPoolExecutor

import stripe

stripe.api_base, stripe.api_key, charge, *amounts = sys.argv[1:]


def refund(amount):
    try:
        return stripe.Refund.create(charge=charge, amount=int(amount)).id
    except stripe.StripeError as error:
        return json.loads(error.http_body)["code"] if error.http_body else "no_connection"


with ThreadPoolExecutor(len(amounts)) as threads:
    print(*threads.map(refund, amounts))
