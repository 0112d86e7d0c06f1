from django.db import migrations

# An import or a sync would otherwise bring an erased customer's details back.
STAY_ERASED = """
CREATE FUNCTION keep_customer_erased() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN NEW.email := ''; NEW.name := ''; NEW.address := ''; RETURN NEW; END $$;
CREATE TRIGGER stay_erased BEFORE UPDATE ON billing_customer
FOR EACH ROW WHEN (NEW.erased) EXECUTE FUNCTION keep_customer_erased();

CREATE FUNCTION keep_order_erased() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF (SELECT erased FROM billing_customer WHERE id = NEW.customer_id) THEN
        NEW.address := ''; NEW.note := '';
    END IF;
    RETURN NEW;
END $$;
CREATE TRIGGER stay_erased BEFORE INSERT OR UPDATE ON billing_order
FOR EACH ROW WHEN (NEW.address <> '' OR NEW.note <> '') EXECUTE FUNCTION keep_order_erased();
"""


class Migration(migrations.Migration):
    dependencies = [("billing", "0001_initial")]

    operations = [
        migrations.RunSQL(
            "CREATE SEQUENCE billing_refund_reference START 10001",
            "DROP SEQUENCE billing_refund_reference",
        ),
        migrations.RunSQL(
            [STAY_ERASED], "DROP FUNCTION keep_customer_erased, keep_order_erased CASCADE"
        ),
    ]
