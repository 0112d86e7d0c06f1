from typing import Any

from django.core.management import call_command

from billing.models import Payment, StripeState
from core import commands
from core.errors import Refused
from core.models import Restore
from desk.reconciling import resume_with_care


class Command(commands.Command):
    help = "After a restore, fetches what has happened at Stripe since, and lets work go on."

    def handle(self, **options: Any) -> None:
        if not Restore.objects.filter(reconciled_at=None).exists():
            raise Refused("No restore is waiting to be reconciled.")
        if StripeState.objects.exists() or Payment.objects.filter(processor="stripe").exists():
            try:
                call_command("sync_stripe", restart=True, stdout=self.stdout)
            except Refused as error:
                held = (
                    "The data is restored, but nothing is carried out until `interlock "
                    "reconcile` ends."
                )
                raise Refused(f"{error}\n{held}") from error
        resume_with_care()
        self.say(
            "Restored and reconciled. Every channel is in shadow mode and the limit is at zero, "
            "since mail from after the backup will come in again. Release both once "
            "it has been dealt with."
        )
