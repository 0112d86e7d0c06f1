import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="StripeState",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("live", models.BooleanField()),
                ("resource", models.CharField(blank=True)),
                ("cursor", models.CharField(blank=True)),
            ],
        ),
        migrations.CreateModel(
            name="Customer",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("source", models.CharField(default="file")),
                ("external_id", models.CharField(verbose_name="id")),
                ("email", models.CharField(blank=True, db_index=True, help_text="In lower case.")),
                ("name", models.CharField(blank=True, db_default="")),
                ("since", models.DateTimeField(blank=True, null=True)),
            ],
            options={
                "abstract": False,
                "constraints": [
                    models.UniqueConstraint(
                        fields=("external_id", "source"), name="customer_is_unique"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Order",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("source", models.CharField(default="file")),
                ("external_id", models.CharField(verbose_name="id")),
                ("minor", models.BigIntegerField()),
                ("currency", models.CharField(max_length=3)),
                ("placed_at", models.DateTimeField()),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("pending", "Pending"),
                            ("dispatched", "Dispatched"),
                            ("delivered", "Delivered"),
                            ("cancelled", "Cancelled"),
                        ]
                    ),
                ),
                (
                    "customer",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        to="billing.customer",
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Parcel",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("source", models.CharField(default="file")),
                ("external_id", models.CharField(verbose_name="id")),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("in_transit", "In Transit"),
                            ("delivered", "Delivered"),
                            ("lost", "Lost"),
                        ]
                    ),
                ),
                ("updated_at", models.DateTimeField()),
                (
                    "order",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="parcels",
                        to="billing.order",
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Payment",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("source", models.CharField(default="file")),
                ("external_id", models.CharField(verbose_name="id")),
                ("minor", models.BigIntegerField()),
                ("currency", models.CharField(max_length=3)),
                (
                    "status",
                    models.CharField(
                        choices=[("captured", "Captured"), ("held", "Held"), ("failed", "Failed")],
                        db_default="captured",
                    ),
                ),
                ("captured_at", models.DateTimeField()),
                (
                    "has_time",
                    models.BooleanField(
                        db_default=True, help_text="No: the source gave only a date."
                    ),
                ),
                ("description", models.CharField(blank=True, db_default="")),
                ("processor", models.CharField(db_default="manual")),
                (
                    "invoice_ref",
                    models.CharField(blank=True, db_default="", verbose_name="invoice"),
                ),
                ("order_ref", models.CharField(blank=True, db_default="", verbose_name="order")),
                (
                    "subscription_ref",
                    models.CharField(blank=True, db_default="", verbose_name="subscription"),
                ),
                (
                    "intent_ref",
                    models.CharField(blank=True, db_default="", verbose_name="payment intent"),
                ),
                (
                    "idempotency_key",
                    models.CharField(
                        blank=True,
                        help_text="Empty: there was none. Null: the source does not say.",
                        null=True,
                    ),
                ),
                ("failure", models.CharField(blank=True, db_default="")),
                ("disputed", models.BooleanField(db_default=False)),
                (
                    "refunded_elsewhere",
                    models.BigIntegerField(
                        db_default=0,
                        help_text="The source's refunded total, less our refunds, in minor units.",
                    ),
                ),
                (
                    "customer",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        to="billing.customer",
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Refund",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("source", models.CharField(default="file")),
                ("external_id", models.CharField(verbose_name="id")),
                ("minor", models.BigIntegerField()),
                ("currency", models.CharField(max_length=3)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("pending", "Pending"),
                            ("succeeded", "Succeeded"),
                            ("failed", "Failed"),
                        ],
                        db_default="succeeded",
                    ),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now, null=True)),
                (
                    "reason",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("duplicate", "duplicate charge"),
                            ("lost_parcel", "lost parcel"),
                            ("cancelled", "cancellation"),
                            ("damaged", "damaged goods"),
                            ("return", "return"),
                            ("service_failure", "service failure"),
                            ("goodwill", "goodwill"),
                            ("fraud", "fraud"),
                        ],
                        db_default="",
                    ),
                ),
                (
                    "processor_ref",
                    models.CharField(blank=True, db_default="", verbose_name="processor's id"),
                ),
                (
                    "bank_ref",
                    models.CharField(blank=True, db_default="", verbose_name="bank reference"),
                ),
                (
                    "key",
                    models.UUIDField(
                        help_text="The action's idempotency key.", null=True, unique=True
                    ),
                ),
                ("pays_for", models.CharField(blank=True, db_default="")),
                ("automatic", models.BooleanField(db_default=False)),
                (
                    "payment",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="refunds",
                        to="billing.payment",
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Subscription",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("source", models.CharField(default="file")),
                ("external_id", models.CharField(verbose_name="id")),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("active", "Active"),
                            ("ending", "ends with this period"),
                            ("cancelled", "Cancelled"),
                        ]
                    ),
                ),
                ("description", models.CharField(blank=True, db_default="")),
                ("processor", models.CharField(db_default="manual")),
                ("started_at", models.DateTimeField(null=True)),
                ("period_start", models.DateTimeField(null=True)),
                ("period_end", models.DateTimeField(null=True)),
                (
                    "customer",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        to="billing.customer",
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Invoice",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("source", models.CharField(default="file")),
                ("external_id", models.CharField(verbose_name="id")),
                ("minor", models.BigIntegerField()),
                ("currency", models.CharField(max_length=3)),
                ("issued_at", models.DateTimeField()),
                ("description", models.CharField(blank=True, db_default="")),
                (
                    "number",
                    models.CharField(blank=True, db_default="", help_text="If it is not the id."),
                ),
                ("url", models.CharField(blank=True, db_default="")),
                ("subscription_ref", models.CharField(blank=True, db_default="")),
                (
                    "customer",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        to="billing.customer",
                    ),
                ),
            ],
            options={
                "abstract": False,
                "constraints": [
                    models.UniqueConstraint(
                        fields=("external_id", "source"), name="invoice_is_unique"
                    )
                ],
            },
        ),
        migrations.AddConstraint(
            model_name="order",
            constraint=models.UniqueConstraint(
                fields=("external_id", "source"), name="order_is_unique"
            ),
        ),
        migrations.AddConstraint(
            model_name="parcel",
            constraint=models.UniqueConstraint(
                fields=("external_id", "source"), name="parcel_is_unique"
            ),
        ),
        migrations.AddIndex(
            model_name="payment",
            index=models.Index(
                fields=["customer", "-captured_at"], name="billing_pay_custome_c0a3d8_idx"
            ),
        ),
        migrations.AddIndex(
            model_name="payment",
            index=models.Index(
                condition=models.Q(("intent_ref", ""), _negated=True),
                fields=["intent_ref"],
                name="by_intent",
            ),
        ),
        migrations.AddConstraint(
            model_name="payment",
            constraint=models.UniqueConstraint(
                fields=("external_id", "source"), name="payment_is_unique"
            ),
        ),
        migrations.AddConstraint(
            model_name="payment",
            constraint=models.CheckConstraint(
                condition=models.Q(("minor__gte", 0)), name="payment_is_not_negative"
            ),
        ),
        migrations.AddIndex(
            model_name="refund",
            index=models.Index(
                condition=models.Q(("automatic", True)),
                fields=["created_at"],
                name="automatic_ones",
            ),
        ),
        migrations.AddConstraint(
            model_name="refund",
            constraint=models.UniqueConstraint(
                fields=("external_id", "source"), name="refund_is_unique"
            ),
        ),
        migrations.AddConstraint(
            model_name="refund",
            constraint=models.CheckConstraint(
                condition=models.Q(("minor__gt", 0)), name="refund_is_positive"
            ),
        ),
        migrations.AddConstraint(
            model_name="refund",
            constraint=models.UniqueConstraint(
                condition=models.Q(
                    models.Q(("pays_for", ""), _negated=True),
                    models.Q(("state", "failed"), _negated=True),
                ),
                fields=("pays_for",),
                name="one_thing_is_paid_once",
            ),
        ),
        migrations.AddConstraint(
            model_name="subscription",
            constraint=models.UniqueConstraint(
                fields=("external_id", "source"), name="subscription_is_unique"
            ),
        ),
    ]
