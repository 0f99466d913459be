"""Posts signed JSON, as the Standard Webhooks specification describes."""

import base64
import json
import secrets

import requests
from django.utils import timezone
from standardwebhooks import Webhook

from notifications.errors import DeliveryError
from notifications.messages import Message
from notifications.models import Delivery

TIMEOUT_SECONDS = (5, 15)  # to connect, and to answer
SECRET_BYTES = 32


def new_secret() -> str:
    return "whsec_" + base64.b64encode(secrets.token_bytes(SECRET_BYTES)).decode()


def post(address: str, secret: str, delivery: Delivery) -> None:
    message = Message.from_json(delivery.message)
    payload = {
        "type": delivery.event_type,
        "timestamp": delivery.created_at.isoformat(),
        "data": {"title": message.title, "text": message.as_text(), **message.data},
    }
    body = json.dumps(payload, sort_keys=True)
    now = timezone.now()
    headers = {
        "Content-Type": "application/json",
        "User-Agent": "Flakeboard",
        "webhook-id": delivery.public_id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": Webhook(secret).sign(delivery.public_id, now, body),
    }
    status = _post(address, body, headers)
    if 300 <= status < 400:
        raise DeliveryError(f"The receiver answered {status}. We follow no redirect: give the final address.")
    if not 200 <= status < 300:
        raise DeliveryError(f"The receiver answered {status}.")


def _post(address: str, body: str, headers: dict[str, str]) -> int:
    """Return the reply's status. Its body is never read. The errors of requests would quote the address."""
    try:
        with requests.post(
            address, body, headers=headers, timeout=TIMEOUT_SECONDS, allow_redirects=False, stream=True
        ) as response:
            return response.status_code
    except requests.exceptions.SSLError:
        raise DeliveryError("TLS failed: for a private certificate, set REQUESTS_CA_BUNDLE.") from None
    except requests.Timeout:
        raise DeliveryError("The receiver took too long to answer.") from None
    except (requests.RequestException, ValueError):
        raise DeliveryError("Couldn't reach the receiver.") from None
