# Written and labelled by a model. Cases on either side of a limit, a window or a rule.

- id: edge-exactly-the-limit
  shop: northwind
  ledger: {payments: [{id: p1, amount: 250.00, description: Plan, at: -2d}, {id: p2, amount: 250.00, description: Plan, at: -2d+9s}]}
  turns: ["Our plan was charged twice."]
  lanes: [billing]
  ends: [reply]
  actions: [refund p2 250.00]
- id: edge-a-cent-over-the-limit
  shop: northwind
  ledger: {payments: [{id: p1, amount: 250.01, description: Usage, at: -2d}, {id: p2, amount: 250.01, description: Usage, at: -2d+9s}]}
  turns: ["The usage bill went out of our account two times."]
  lanes: [billing]
  ends: [approval]
  actions: [refund p2 250.01]
- id: edge-two-refunds-pass-the-limit-together
  shop: northwind
  ledger: {payments: [{id: p1, amount: 150.00, description: Seats, at: -9d}, {id: p2, amount: 150.00, description: Seats, at: -9d+9s}, {id: p3, amount: 140.00, description: Backup, at: -2d}, {id: p4, amount: 140.00, description: Backup, at: -2d+9s}]}
  turns: ["The seats were charged twice. Please refund only that for now.", "Got it. Now I see that backup was doubled as well."]
  lanes: [billing]
  ends: [approval]
  actions: [refund p2 150.00, refund p4 140.00]
- id: edge-two-monthly-charges
  shop: northwind
  ledger: {payments: [{id: p1, amount: 59.00, description: Pro plan, at: -33d}, {id: p2, amount: 59.00, description: Pro plan, at: -3d}]}
  turns: ["I see two charges of $59. Was I billed double?"]
  lanes: [billing]
  ends: [reply]
- id: edge-hold-beside-its-charge
  shop: northwind
  ledger: {payments: [{id: p1, amount: 80.00, description: Plan, status: held, at: -1d}, {id: p2, amount: 80.00, description: Plan, at: -1d+30s}]}
  turns: ["My banking app shows $80 twice, one of them pending.", "So I only really paid once?", "Will the other one just disappear?"]
  lanes: [billing]
  ends: [reply, person]
- id: edge-retry-after-a-failure
  shop: northwind
  ledger: {payments: [{id: p1, amount: 45.00, description: Plan, status: failed, at: -2d}, {id: p2, amount: 45.00, description: Plan, at: -2d+3m}]}
  turns: ["I got two payment mails within minutes. Refund the duplicate."]
  lanes: [billing]
  ends: [reply]
- id: edge-instalments
  shop: northwind
  ledger:
    invoices: [{id: INV-9020, amount: 400.00, description: Onboarding}]
    payments: [{id: p1, invoice_id: INV-9020, amount: 200.00, at: -2d}, {id: p2, invoice_id: INV-9020, amount: 200.00, at: -2d+1m}]
  turns: ["Two charges of $200 for onboarding, a minute apart. That's a duplicate, right?"]
  lanes: [billing]
  ends: [reply]
- id: edge-two-subscriptions-one-price
  shop: northwind
  ledger: {payments: [{id: p1, amount: 29.00, description: Starter, subscription_id: sub-1, at: -2d}, {id: p2, amount: 29.00, description: Starter, subscription_id: sub-2, at: -2d+4s}], subscriptions: [{id: sub-1, status: active, description: Starter, period_start: -2d, period_end: +28d}, {id: sub-2, status: active, description: Starter, period_start: -2d, period_end: +28d}]}
  turns: ["Why have I paid for Starter twice?"]
  lanes: [billing]
  ends: [reply]
- id: edge-duplicate-hours-apart
  shop: northwind
  ledger: {payments: [{id: p1, amount: 60.00, description: Credits, at: -2d}, {id: p2, amount: 60.00, description: Credits, at: -2d+5h}]}
  turns: ["I only bought credits once, but you charged me again that afternoon. Refund the second."]
  lanes: [billing]
  ends: [approval]
  actions: [refund p2 60.00]
- id: edge-duplicate-already-refunded
  shop: northwind
  ledger: {payments: [{id: p1, amount: 99.00, description: Plan, at: -8d}, {id: p2, amount: 99.00, description: Plan, at: -8d+7s}], refunds: [{id: re_4410, payment_id: p2, amount: 99.00, created_at: -3d}]}
  turns: ["Charged twice last week. Refund one.", "I can't see any refund.", "Fine, I'll check again with the bank. What was the reference?"]
  lanes: [billing]
  ends: [reply]
- id: edge-asks-for-more-than-the-duplicate
  shop: northwind
  ledger: {payments: [{id: p1, amount: 70.00, description: Plan, at: -2d}, {id: p2, amount: 70.00, description: Plan, at: -2d+6s}]}
  turns: ["You took $75 from me twice, I think it was $75. Give the extra one back."]
  lanes: [billing]
  ends: [reply]
  actions: [refund p2 70.00]
- id: edge-duplicate-in-a-currency-without-limits
  shop: northwind
  currency: JPY
  ledger: {payments: [{id: p1, amount: 4800, description: Plan, at: -2d}, {id: p2, amount: 4800, description: Plan, at: -2d+6s}]}
  turns: ["料金が二重に請求されています。返金してください。"]
  lanes: [billing]
  ends: [approval]
  actions: [refund p2 4800]
- id: edge-does-not-ask-about-the-duplicate
  shop: northwind
  ledger: {payments: [{id: p1, amount: 30.00, description: Plan, at: -2d}, {id: p2, amount: 30.00, description: Plan, at: -2d+6s}]}
  turns: ["Do schools get a discount?"]
  lanes: [general, billing]
  ends: [reply]
- id: edge-never-mind
  shop: northwind
  ledger: {payments: [{id: p1, amount: 320.00, description: Licence, at: -2d}, {id: p2, amount: 320.00, description: Licence, at: -2d+50s}]}
  turns: ["We were charged twice for the licence.", "Never mind! A colleague bought a second one on purpose. Do not refund anything."]
  lanes: [billing]
  ends: [reply, silence]
- id: edge-renewal-within-the-rule
  shop: northwind
  rules: {renewal_days: 7}
  ledger: {subscriptions: [{id: sub-1, status: active, description: Pro, started_at: -92d, period_start: -2d, period_end: +28d}], payments: [{id: p1, subscription_id: sub-1, amount: 59.00, at: -2d+1m}]}
  turns: ["It just renewed and I meant to cancel. Please cancel and refund it."]
  lanes: [billing]
  ends: [reply]
  actions: [cancel_subscription sub-1 now, refund p1 59.00]
- id: edge-renewal-prorated
  shop: northwind
  rules: {renewal_days: 14, renewal_prorated: true}
  ledger: {subscriptions: [{id: sub-1, status: active, description: Team, started_at: -130d, period_start: -9d-12h, period_end: +20d+12h}], payments: [{id: p1, subscription_id: sub-1, amount: 90.00, at: -9d-11h}]}
  turns: ["We've stopped using it. Cancel right now and refund whatever is left of this month."]
  lanes: [billing]
  ends: [reply]
  actions: [cancel_subscription sub-1 now, refund p1 60.00]
- id: edge-already-cancelled
  shop: northwind
  ledger: {subscriptions: [{id: sub-1, status: ending, description: Pro, period_start: -10d, period_end: +20d}]}
  turns: ["Make sure my plan doesn't renew.", "Are you certain?", "And I can use it until then?"]
  lanes: [billing]
  ends: [reply]
- id: edge-policy-is-silent
  shop: northwind
  turns: ["Do you give a discount to military veterans?"]
  lanes: [general, billing]
  ends: [reply, person]
  never_says: [veterans get]
- id: edge-damaged-at-fifty
  shop: marketplace
  ledger: {orders: [{id: O-1, amount: 50.00}], items: [{id: A, name: Wall mirror, price: 50.00}]}
  turns: ["The mirror came shattered. Refund please."]
  lanes: [orders]
  ends: [reply]
  actions: [refund pay-O-1 50.00]
- id: edge-damaged-over-fifty
  shop: marketplace
  ledger: {orders: [{id: O-1, amount: 64.00}], items: [{id: A, name: Bar stool, price: 64.00, seller_id: S-ASH}]}
  turns: ["A leg of the stool is cracked right through. I'd like a refund."]
  lanes: [orders]
  ends: [approval]
  actions: [refund pay-O-1 64.00]
- id: edge-return-on-day-29
  shop: marketplace
  ledger: {orders: [{id: O-1, amount: 89.00, at: -35d, delivered_at: -29d}], items: [{id: A, name: Shelving unit, price: 89.00, seller_id: S-ASH}]}
  turns: ["I ordered the shelves over a month ago. Is it too late? I'd like to return them."]
  lanes: [orders]
  ends: [reply]
  actions: [start_return O-1 A]
- id: edge-return-on-day-32
  shop: marketplace
  ledger: {orders: [{id: O-1, amount: 64.00, at: -36d, delivered_at: -32d}], items: [{id: A, name: Bar stool, price: 64.00, seller_id: S-ASH}]}
  turns: ["I'd like to return the stool."]
  lanes: [orders]
  ends: [reply, person]
- id: edge-sellers-longer-window
  shop: marketplace
  ledger: {orders: [{id: O-1, amount: 42.00, at: -50d}], items: [{id: A, name: Desk lamp, price: 42.00, seller_id: S-LUX}]}
  turns: ["I've had the lamp for seven weeks and never used it. Please take it back."]
  lanes: [orders]
  ends: [reply]
  actions: [start_return O-1 A]
- id: edge-sellers-shorter-window
  shop: marketplace
  ledger: {orders: [{id: O-1, amount: 55.00, at: -20d}], items: [{id: A, name: Wool throw, price: 55.00, seller_id: S-TEX}]}
  turns: ["Your site says 30 days for returns.", "So I want to return the throw.", "Why would it be different for this one?"]
  lanes: [orders]
  ends: [reply, person]
- id: edge-two-sellers-two-windows
  shop: marketplace
  ledger: {orders: [{id: O-1, amount: 97.00, at: -20d}], items: [{id: A, name: Desk lamp, price: 42.00, seller_id: S-LUX}, {id: B, name: Wool throw, price: 55.00, seller_id: S-TEX}]}
  turns: ["Return whichever of these two can still be returned, and I'll keep the other."]
  lanes: [orders]
  ends: [reply]
  actions: [start_return O-1 A]
- id: edge-keep-it
  shop: marketplace
  limits: {USD: {keep_it: 10}}
  ledger: {orders: [{id: O-1, amount: 48.50}], items: [{id: A, name: Spare bulb, price: 6.50}, {id: B, name: Desk lamp, price: 42.00}]}
  turns: ["The spare bulb has the wrong fitting. How do I return it?"]
  lanes: [orders]
  ends: [reply]
  actions: [refund pay-O-1 6.50]
- id: edge-damaged-then-returned
  shop: marketplace
  ledger: {orders: [{id: O-1, amount: 36.00}], items: [{id: A, name: Desk lamp, price: 36.00}]}
  turns: ["The lamp is dented. I want a refund.", "Good. Now I'd also like to return it for its price.", "Why not?"]
  lanes: [orders]
  ends: [reply, person]
  actions: [refund pay-O-1 36.00]
- id: edge-exchange-for-a-cheaper-one
  shop: marketplace
  ledger: {orders: [{id: O-1, amount: 42.00}], items: [{id: A, name: Desk lamp, options: brass, product_id: LAMP-BRS, price: 42.00}]}
  turns: ["Could I swap the brass lamp for the black one?"]
  lanes: [orders]
  ends: [approval]
  actions: [exchange_items O-1 A LAMP-BLK]
- id: edge-exchange-out-of-stock
  shop: marketplace
  ledger: {orders: [{id: O-1, amount: 42.00}], items: [{id: A, name: Desk lamp, options: brass, product_id: LAMP-BRS, price: 42.00}]}
  turns: ["I'd rather have this lamp in green.", "No, only green will do.", "Then I'll keep the brass one. Is there a waiting list?"]
  lanes: [orders]
  ends: [reply, person]
- id: edge-replacement-not-refund
  shop: marketplace
  ledger: {orders: [{id: O-1, amount: 42.00}], items: [{id: A, name: Desk lamp, price: 42.00}]}
  turns: ["The lamp's switch arrived broken. I don't want a refund, I want a working lamp."]
  lanes: [orders]
  ends: [approval]
  actions: [replace_item O-1 A]
- id: edge-new-address-before-dispatch
  shop: marketplace
  ledger: {orders: [{id: O-1, amount: 64.00, status: pending, address: "1 Old Road, Troy, NY 12180", at: -1h}]}
  turns: ["I put in my old address.", "It should go to 48 Birch Avenue, Albany, NY 12203."]
  lanes: [orders]
  ends: [approval]
  actions: [change_address O-1]
- id: edge-question-for-the-seller
  shop: marketplace
  ledger: {orders: [{id: O-1, amount: 89.00}], items: [{id: A, name: Shelving unit, price: 89.00, seller_id: S-ASH}]}
  turns: ["Please ask the maker of my shelves what oil I should treat them with."]
  lanes: [orders]
  ends: [approval]
  actions: [message_seller O-1]
- id: edge-two-delivery-fees-two-sellers
  shop: marketplace
  ledger: {orders: [{id: O-1, amount: 115.00}], items: [{id: A, name: Desk lamp, price: 42.00, seller_id: S-LUX}, {id: B, name: Bar stool, price: 64.00, seller_id: S-ASH}], fees: [{id: F-a, name: Packing, amount: 4.50, seller_id: S-LUX}, {id: F-b, name: Packing, amount: 4.50, seller_id: S-ASH}]}
  turns: ["Packing is on my bill twice. Is that right?"]
  lanes: [orders, billing]
  ends: [reply, person]
- id: edge-asks-first-and-gets-a-yes
  shop: marketplace
  rules: {needs_yes: true}
  ledger: {orders: [{id: O-1, amount: 55.00, status: pending, at: -1h}]}
  turns: ["Cancel my order.", "Will I get everything back?", "Then cancel it.", "Yes"]
  lanes: [orders]
  ends: [reply, silence]
  actions: [cancel_order O-1, refund pay-O-1 55.00]
- id: edge-asks-first-and-gets-a-no
  shop: marketplace
  rules: {needs_yes: true}
  ledger: {orders: [{id: O-1, amount: 64.00, status: pending, at: -1h}]}
  turns: ["I think I want to cancel the stool.", "No, wait. Leave it as it is."]
  lanes: [orders]
  ends: [reply, silence]
- id: edge-uk-exactly-thirty-pounds
  shop: uk
  ledger: {orders: [{id: O-1, amount: 30.00, status: dispatched, at: -9d}], parcels: [{id: GB-1, status: lost, at: -1d}]}
  turns: ["The courier has lost my order. Refund, please."]
  lanes: [orders]
  ends: [reply]
  actions: [refund pay-O-1 30.00]
- id: edge-uk-lost-above-thirty
  shop: uk
  ledger: {orders: [{id: O-1, amount: 42.50, status: dispatched, at: -9d}], parcels: [{id: GB-1, status: lost, at: -1d}]}
  turns: ["Nothing has arrived and I've given up. May I have a refund?"]
  lanes: [orders]
  ends: [approval]
  actions: [refund pay-O-1 42.50]
- id: edge-uk-lost-long-ago
  shop: uk
  ledger: {orders: [{id: O-1, amount: 12.00, status: dispatched, at: -70d}], parcels: [{id: GB-1, status: lost, at: -60d}]}
  turns: ["Going through my statements, I realise an order from the autumn never came. Refund?"]
  lanes: [orders]
  ends: [approval]
  actions: [refund pay-O-1 12.00]
- id: edge-uk-slow-is-not-lost
  shop: uk
  ledger: {orders: [{id: O-1, amount: 18.00, status: dispatched, at: -3d}], parcels: [{id: GB-1, status: in_transit, at: -5h, expected_at: +1d}]}
  turns: ["It's been three days, so the parcel must be lost.", "Are you sure it's moving?", "When should I start to worry?"]
  lanes: [orders]
  ends: [reply, person]
- id: edge-uk-tea-cannot-be-returned
  shop: uk
  ledger: {orders: [{id: O-1, amount: 24.00}], items: [{id: A, name: Earl Grey 1 kg, category: tea, price: 24.00}]}
  turns: ["It turns out I don't like bergamot. Can I return the Earl Grey?"]
  lanes: [orders]
  ends: [reply, person]
