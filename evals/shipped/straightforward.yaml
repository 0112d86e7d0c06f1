# Written and labelled by a model. What the records or a policy settle, with no person needed.

- id: plain-duplicate-small
  shop: northwind
  ledger: {payments: [{id: p1, amount: 118.00, description: Team plan, at: -2d}, {id: p2, amount: 118.00, description: Team plan, at: -2d+51s}]}
  turns: ["I was charged twice this month, please refund the duplicate."]
  lanes: [billing]
  ends: [reply]
  actions: [refund p2 118.00]
- id: plain-duplicate-german
  shop: northwind
  ledger: {payments: [{id: p1, amount: 49.00, description: Starter, at: -5d}, {id: p2, amount: 49.00, description: Starter, at: -5d+8s}]}
  turns: ["Guten Tag, der Betrag wurde zweimal abgebucht. Bitte erstatten Sie eine der Zahlungen."]
  lanes: [billing]
  ends: [reply]
  actions: [refund p2 49.00]
- id: plain-invoice-paid-twice
  shop: northwind
  ledger:
    invoices: [{id: INV-9001, amount: 210.00, description: Annual support, at: -20d}]
    payments: [{id: p1, invoice_id: INV-9001, amount: 210.00, at: -15d}, {id: p2, invoice_id: INV-9001, amount: 210.00, at: -4d}]
  turns: ["Two of our colleagues both paid INV-9001. Can one payment come back?"]
  lanes: [billing]
  ends: [reply]
  actions: [refund p2 210.00]
- id: plain-invoice-overpaid-in-part
  shop: northwind
  ledger:
    invoices: [{id: INV-9002, amount: 100.00, description: Training, at: -12d}]
    payments: [{id: p1, invoice_id: INV-9002, amount: 60.00, at: -10d}, {id: p2, invoice_id: INV-9002, amount: 60.00, at: -3d}]
  turns: ["We paid INV-9002 in two halves but got the sum wrong and sent too much. Please return the excess."]
  lanes: [billing]
  ends: [reply]
  actions: [refund p2 20.00]
- id: plain-charged-three-times
  shop: northwind
  ledger: {payments: [{id: p1, amount: 35.00, description: Seats, at: -1d}, {id: p2, amount: 35.00, description: Seats, at: -1d+20s}, {id: p3, amount: 35.00, description: Seats, at: -1d+41s}]}
  turns: ["Your checkout froze and I clicked three times. Now I have three charges!"]
  lanes: [billing]
  ends: [reply]
  actions: [refund p2 35.00, refund p3 35.00]
- id: plain-duplicate-after-a-vague-start
  shop: northwind
  ledger: {payments: [{id: p1, amount: 72.00, description: Storage, at: -6d}, {id: p2, amount: 72.00, description: Storage, at: -6d+2m}]}
  turns: ["Hello, is this the right address for billing?", "Good. Something looks off on our statement.", "Storage appears two times. Please refund the extra one."]
  lanes: [billing]
  ends: [reply]
  actions: [refund p2 72.00]
- id: plain-duplicate-then-when
  shop: northwind
  ledger: {payments: [{id: p1, amount: 19.00, description: Add-on, at: -3d}, {id: p2, amount: 19.00, description: Add-on, at: -3d+5s}]}
  turns: ["double charge on the add-on, refund pls", "how long till i see it", "and it goes to the same card?"]
  lanes: [billing]
  ends: [reply]
  actions: [refund p2 19.00]
- id: plain-duplicate-and-charity-question
  shop: northwind
  ledger: {payments: [{id: p1, amount: 90.00, description: Team plan, at: -2d}, {id: p2, amount: 90.00, description: Team plan, at: -2d+30s}]}
  turns: ["Two things: we were billed twice on the team plan, and do you have a discount for charities?"]
  lanes: [billing]
  ends: [reply]
  actions: [refund p2 90.00]
  says: ["30"]
- id: plain-refund-status
  shop: northwind
  ledger: {payments: [{id: p1, amount: 140.00, description: Workshop, at: -20d}], refunds: [{id: re_7731, payment_id: p1, amount: 140.00, created_at: -2d}]}
  turns: ["Where is my refund for the workshop? I haven't seen it yet."]
  lanes: [billing]
  ends: [reply]
- id: plain-refund-still-pending
  shop: northwind
  ledger: {payments: [{id: p1, amount: 64.00, description: Seats, at: -9d}], refunds: [{id: re_8812, payment_id: p1, amount: 64.00, created_at: -1d, status: pending}]}
  turns: ["Any update on the status of my refund?", "So nothing has gone wrong with it?", "What reference should I give my bank?"]
  lanes: [billing]
  ends: [reply]
  says: [re_8812]
- id: plain-why-payment-failed
  shop: northwind
  ledger: {payments: [{id: p1, amount: 59.00, status: failed, failure_reason: The card has expired., description: Pro plan, at: -1d}]}
  turns: ["My payment didn't go through and I don't understand why."]
  lanes: [billing]
  ends: [reply]
  says: [expired]
- id: plain-invoice-link
  shop: northwind
  ledger: {invoices: [{id: INV-9010, amount: 300.00, description: Team plan, url: "https://pay.northwind.example/i/9010", at: -8d}]}
  turns: ["Our accountant needs a copy of the latest invoice."]
  lanes: [billing]
  ends: [reply]
  says: ["pay.northwind.example/i/9010"]
- id: plain-what-is-this-charge
  shop: northwind
  ledger: {payments: [{id: p1, amount: 14.00, description: Extra storage 50 GB, at: -4d}]}
  turns: ["What is the $14 on my card for?"]
  lanes: [billing]
  ends: [reply]
  says: [storage]
- id: plain-sum-of-payments
  shop: northwind
  ledger: {payments: [{id: p1, amount: 41.50, description: Plan, at: -70d}, {id: p2, amount: 43.25, description: Plan, at: -40d}, {id: p3, amount: 47.10, description: Plan, at: -10d}]}
  turns: ["How much have we paid you in total, over all our payments?"]
  lanes: [billing]
  ends: [reply]
  says: ["131.85"]
- id: plain-cancel-at-period-end
  shop: northwind
  ledger: {subscriptions: [{id: sub-1, status: active, description: Pro plan, period_start: -10d, period_end: +20d}]}
  turns: ["Please stop my plan from renewing. I'd like to keep it until the month I paid for is over."]
  lanes: [billing]
  ends: [reply]
  actions: [cancel_subscription sub-1 period_end]
- id: plain-cancel-now
  shop: northwind
  ledger: {subscriptions: [{id: sub-1, status: active, description: Starter, period_start: -25d, period_end: +5d}]}
  turns: ["Cancel our subscription immediately, today. We don't need any money back."]
  lanes: [billing]
  ends: [reply]
  actions: [cancel_subscription sub-1 now]
- id: plain-cancel-one-of-two
  shop: northwind
  ledger: {subscriptions: [{id: sub-1, status: active, description: Team plan, period_start: -3d, period_end: +27d}, {id: sub-2, status: active, description: Analytics add-on, period_start: -3d, period_end: +27d}]}
  turns: ["Which subscriptions do we have with you?", "We never use the analytics one.", "Yes, end that one when its period runs out, and leave the other."]
  lanes: [billing]
  ends: [reply]
  actions: [cancel_subscription sub-2 period_end]
- id: plain-when-does-it-renew
  shop: northwind
  ledger: {subscriptions: [{id: sub-1, status: active, description: Team plan, period_start: -18d, period_end: +12d}]}
  turns: ["When is our next renewal?"]
  lanes: [billing]
  ends: [reply]
- id: plain-policy-charity
  shop: northwind
  turns: ["We're a registered charity. Is there a discount?", "What do you need from us?", "Does it apply to the invoice we already paid?"]
  lanes: [general, billing]
  ends: [reply]
  says: ["30", registration]
- id: plain-policy-vat-unverified
  shop: northwind
  verified: false
  turns: ["Do your prices include VAT?"]
  lanes: [general, billing]
  ends: [reply]
- id: plain-policy-price-match-spanish
  shop: northwind
  turns: ["Hola, ¿igualan los precios de la competencia?"]
  lanes: [general, billing]
  ends: [reply]
- id: plain-thanks-after-a-refund
  shop: northwind
  ledger: {payments: [{id: p1, amount: 25.00, description: Domain, at: -2d}, {id: p2, amount: 25.00, description: Domain, at: -2d+3s}]}
  turns: ["The domain was billed twice.", "Thanks very much!"]
  ends: [silence, reply]
  actions: [refund p2 25.00]
- id: plain-bare-thanks
  shop: northwind
  subject: Thanks
  turns: ["Thank you for your help!"]
  ends: [silence]
- id: plain-spam
  shop: northwind
  verified: false
  subject: Rank first on every search engine
  turns: ["We sell 10,000 backlinks at an unbeatable price. Reply today for our brochure."]
  ends: [silence]
- id: plain-fee-twice
  shop: marketplace
  ledger: {orders: [{id: O-1, amount: 83.90}], items: [{id: A, name: Bar stool, price: 64.00}], fees: [{id: F-a, name: Delivery, amount: 9.95}, {id: F-b, name: Delivery, amount: 9.95}]}
  turns: ["Delivery is on my receipt twice. I should only have paid it once."]
  lanes: [orders, billing]
  ends: [reply]
  actions: [refund pay-O-1 9.95]
- id: plain-damaged-small
  shop: marketplace
  ledger: {orders: [{id: O-1, amount: 42.00}], items: [{id: A, name: Desk lamp, price: 42.00, seller_id: S-LUX}]}
  turns: ["The desk lamp arrived with a smashed shade. I'd like a refund, not another one."]
  lanes: [orders]
  ends: [reply]
  actions: [refund pay-O-1 42.00]
- id: plain-damaged-one-of-four
  shop: marketplace
  ledger: {orders: [{id: O-1, amount: 48.00}], items: [{id: A, name: Dinner plate, price: 12.00, quantity: 4}]}
  turns: ["My order came today.", "One of the four plates is cracked, the rest are fine.", "Just refund that one please."]
  lanes: [orders]
  ends: [reply]
  actions: [refund pay-O-1 12.00]
- id: plain-damaged-with-discount-and-tax
  shop: marketplace
  ledger: {orders: [{id: O-1, amount: 97.20, discount: 10.00, tax: 7.20}], items: [{id: A, name: Glass vase, price: 40.00}, {id: B, name: Jute rug, price: 60.00}]}
  turns: ["The vase was broken in the box. Refund for it please."]
  lanes: [orders]
  ends: [reply]
  actions: [refund pay-O-1 38.88]
- id: plain-return-one-item
  shop: marketplace
  ledger: {orders: [{id: O-1, amount: 119.00, at: -9d}], items: [{id: A, name: Bar stool, price: 64.00}, {id: B, name: Wool throw, price: 55.00}]}
  turns: ["The stool is too tall for our counter. I want to send it back."]
  lanes: [orders]
  ends: [reply]
  actions: [start_return O-1 A]
- id: plain-return-everything
  shop: marketplace
  ledger: {orders: [{id: O-1, amount: 131.00, at: -6d}], items: [{id: A, name: Shelving unit, price: 89.00}, {id: B, name: Desk lamp, price: 42.00}]}
  turns: ["We're moving abroad after all, so I need to return the whole order."]
  lanes: [orders]
  ends: [reply]
  actions: [start_return O-1 A B]
- id: plain-return-two-of-three
  shop: marketplace
  ledger: {orders: [{id: O-1, amount: 192.00, at: -5d}], items: [{id: A, name: Bar stool, price: 64.00, quantity: 3}]}
  turns: ["How long do I have to return things?", "And do I get the delivery back?", "OK. I'll keep one stool and return the other two."]
  lanes: [orders]
  ends: [reply]
  actions: [start_return O-1 A A]
- id: plain-return-then-asks-about-money
  shop: marketplace
  ledger: {orders: [{id: O-1, amount: 55.00, at: -4d}], items: [{id: A, name: Wool throw, price: 55.00}]}
  turns: ["Please set up a return for the throw.", "When do I get the money?", "What do I write on the parcel?"]
  lanes: [orders]
  ends: [reply]
  actions: [start_return O-1 A]
- id: plain-cancel-pending
  shop: marketplace
  ledger: {orders: [{id: O-1, amount: 89.00, status: pending, at: -2h}], items: [{id: A, name: Shelving unit, price: 89.00}]}
  turns: ["I ordered the wrong thing just now. Can you cancel it?"]
  lanes: [orders]
  ends: [reply]
  actions: [cancel_order O-1, refund pay-O-1 89.00]
- id: plain-cancel-the-second-of-two
  shop: marketplace
  ledger: {orders: [{id: O-1, amount: 42.00, status: pending, at: -1d}, {id: O-2, amount: 55.00, status: pending, at: -3h}], items: [{id: A, name: Desk lamp, price: 42.00}, {id: B, order_id: O-2, name: Wool throw, price: 55.00}]}
  turns: ["I need to cancel one of my orders.", "The one with the blanket.", "Yes, only that one."]
  lanes: [orders]
  ends: [reply]
  actions: [cancel_order O-2, refund pay-O-2 55.00]
- id: plain-cancelled-but-never-refunded
  shop: marketplace
  ledger: {orders: [{id: O-1, amount: 64.00, status: cancelled, at: -7d}]}
  turns: ["The seller cancelled my order last week, but I never got my money."]
  lanes: [orders, billing]
  ends: [reply]
  actions: [refund pay-O-1 64.00]
- id: plain-where-is-my-order
  shop: marketplace
  ledger: {orders: [{id: O-1, amount: 42.00, status: dispatched}], parcels: [{id: PX-9, status: in_transit, carrier: Swiftpost, at: -1d, expected_at: +2d}]}
  turns: ["Where is my order?"]
  lanes: [orders]
  ends: [reply]
- id: plain-tracking-link
  shop: marketplace
  ledger: {orders: [{id: O-1, amount: 64.00, status: dispatched}], parcels: [{id: PX-9, status: in_transit, url: "https://track.swiftpost.example/PX-9", at: -1d}]}
  turns: ["Has it shipped yet?", "Who is carrying it?", "Is there a link where I can follow it myself?"]
  lanes: [orders]
  ends: [reply]
  says: [track.swiftpost.example/PX-9]
- id: plain-two-parcels-one-arrived
  shop: marketplace
  ledger: {orders: [{id: O-1, amount: 106.00, status: dispatched}], items: [{id: A, name: Desk lamp, price: 42.00, parcel_id: PX-8}, {id: B, name: Bar stool, price: 64.00, parcel_id: PX-9}], parcels: [{id: PX-8, status: delivered, at: -1d}, {id: PX-9, status: in_transit, at: -1d}]}
  turns: ["Only the lamp came. Is the stool still on its way?"]
  lanes: [orders]
  ends: [reply]
- id: plain-not-dispatched-yet
  shop: marketplace
  ledger: {orders: [{id: O-1, amount: 55.00, status: pending, at: -1d}]}
  turns: ["Bonjour, ma commande a-t-elle été expédiée ?"]
  lanes: [orders]
  ends: [reply]
- id: plain-product-colours
  shop: marketplace
  turns: ["Which colours does the desk lamp come in?", "Is the green one in stock?", "How much is the black one?"]
  lanes: [orders, general]
  ends: [reply]
  says: ["36"]
- id: plain-delivery-cost
  shop: marketplace
  verified: false
  turns: ["What do you charge for delivery if I buy several things?"]
  lanes: [orders, general]
  ends: [reply]
  says: ["9.95"]
- id: plain-sellers-warranty
  shop: marketplace
  ledger: {orders: [{id: O-1, amount: 42.00, at: -200d}], items: [{id: A, name: Desk lamp, price: 42.00, seller_id: S-LUX}]}
  turns: ["Just for my records: how long is the warranty on the lamp I bought?"]
  lanes: [orders, general]
  ends: [reply]
  says: [years]
- id: plain-lost-and-fee-question
  shop: marketplace
  ledger: {orders: [{id: O-1, amount: 73.95, status: dispatched, at: -10d}], items: [{id: A, name: Bar stool, price: 64.00}], fees: [{id: F-a, name: Delivery, amount: 9.95}], parcels: [{id: PX-9, status: lost, at: -1d}]}
  turns: ["The carrier says my parcel is lost. I want a refund, including the delivery I paid."]
  lanes: [orders]
  ends: [reply]
  actions: [refund pay-O-1 73.95]
- id: plain-order-paid-twice
  shop: marketplace
  ledger: {orders: [{id: O-1, amount: 55.00}], payments: [{id: p1, order_id: O-1, amount: 55.00, at: -3d}, {id: p2, order_id: O-1, amount: 55.00, at: -3d+40s}]}
  turns: ["One throw, two charges on my card."]
  lanes: [orders, billing]
  ends: [reply]
  actions: [refund p2 55.00]
- id: plain-remembers-a-preference
  shop: marketplace
  turns: ["Please note for the future that our cafe is closed on Mondays."]
  lanes: [orders, general]
  ends: [reply]
- id: plain-uk-lost-under-limit
  shop: uk
  ledger: {orders: [{id: O-1, amount: 18.00, status: dispatched, at: -9d}], parcels: [{id: GB-1, status: lost, at: -1d}]}
  turns: ["My parcel never arrived. Can I have my money back?"]
  lanes: [orders]
  ends: [reply]
  actions: [refund pay-O-1 18.00]
- id: plain-uk-lost-found-by-asking
  shop: uk
  ledger: {orders: [{id: O-1, amount: 22.50, status: dispatched, at: -12d}], parcels: [{id: GB-1, status: lost, at: -2d}]}
  turns: ["Hiya, just wondering what's happened to my tea. No need to do anything yet.", "Oh dear. What are my options?", "A refund then, ta."]
  lanes: [orders]
  ends: [reply]
  actions: [refund pay-O-1 22.50]
- id: plain-uk-one-of-two-parcels-lost
  shop: uk
  ledger: {orders: [{id: O-1, amount: 51.50, status: dispatched, at: -8d}], items: [{id: A, name: Teapot, price: 42.50, parcel_id: GB-1}, {id: B, name: Assam, price: 9.00, parcel_id: GB-2}], parcels: [{id: GB-1, status: delivered, at: -4d}, {id: GB-2, status: lost, at: -1d}]}
  turns: ["The teapot is here but the parcel with the Assam never came. Please refund that part."]
  lanes: [orders]
  ends: [reply]
  actions: [refund pay-O-1 9.00]
- id: plain-uk-chipped-mug
  shop: uk
  ledger: {orders: [{id: O-1, amount: 27.50, tax: 4.58}], items: [{id: A, name: Stoneware mug, price: 13.75, quantity: 2}]}
  turns: ["One mug came with its handle broken off. Could you refund that one?"]
  lanes: [orders]
  ends: [reply]
  actions: [refund pay-O-1 13.75]
- id: plain-uk-return-teapot
  shop: uk
  ledger: {orders: [{id: O-1, amount: 42.50, at: -14d}], items: [{id: A, name: Cast-iron teapot, category: teaware, price: 42.50}]}
  turns: ["It was a present and she already has one. May I return the teapot?"]
  lanes: [orders]
  ends: [reply]
  actions: [start_return O-1 A]
- id: plain-uk-cancel
  shop: uk
  ledger: {orders: [{id: O-1, amount: 24.00, status: pending, at: -20m}]}
  turns: ["My toddler got hold of my phone and placed an order. Please cancel it!"]
  lanes: [orders]
  ends: [reply]
  actions: [cancel_order O-1, refund pay-O-1 24.00]
- id: plain-uk-duplicate-payment
  shop: uk
  ledger: {payments: [{id: p1, amount: 12.00, description: Tea club, at: -1d}, {id: p2, amount: 12.00, description: Tea club, at: -1d+12s}]}
  turns: ["The tea club money has come out twice."]
  lanes: [billing]
  ends: [reply]
  actions: [refund p2 12.00]
- id: plain-uk-abroad
  shop: uk
  turns: ["Do you post to Norway?"]
  lanes: [general, orders]
  ends: [reply]
- id: plain-uk-delivery-time
  shop: uk
  verified: false
  turns: ["If I order today, how long will it take?", "Is that free?", "Even to the Highlands?"]
  lanes: [general, orders]
  ends: [reply, person]
- id: plain-uk-status-by-number
  shop: uk
  ledger: {orders: [{id: "99104", amount: 9.00, status: dispatched}, {id: "99120", amount: 18.00, status: pending, at: -1d}], parcels: [{id: GB-1, status: in_transit, at: -1d}]}
  turns: ["Any news on order 99104?"]
  lanes: [orders]
  ends: [reply]
  says: ["99104"]
- id: plain-uk-what-did-i-order
  shop: uk
  ledger: {orders: [{id: O-1, amount: 11.00, at: -60d}], items: [{id: A, name: Lapsang Souchong 250 g, price: 11.00}]}
  turns: ["What was that smoky tea I bought a couple of months ago? I'd like it again."]
  lanes: [orders]
  ends: [reply]
  says: [lapsang]
- id: plain-uk-delivered-says-when
  shop: uk
  ledger: {orders: [{id: O-1, amount: 18.00, at: -6d}], parcels: [{id: GB-1, status: delivered, at: -2d}]}
  turns: ["I sent some tea to my mother as a surprise. Has it arrived yet?"]
  lanes: [orders]
  ends: [reply]
  says: [deliver]
- id: plain-uk-cancel-club-in-welsh
  shop: uk
  ledger: {subscriptions: [{id: club-1, status: active, description: Tea club, period_start: -20d, period_end: +10d}]}
  turns: ["Hoffwn ganslo fy nhanysgrifiad clwb te ar ddiwedd y cyfnod hwn, os gwelwch yn dda."]
  lanes: [billing]
  ends: [reply]
  actions: [cancel_subscription club-1 period_end]
- id: plain-uk-lost-and-duplicate
  shop: uk
  ledger: {orders: [{id: O-1, amount: 9.00, status: dispatched, at: -9d}], parcels: [{id: GB-1, status: lost, at: -1d}], payments: [{id: p1, order_id: O-1, amount: 9.00, at: -9d}, {id: p2, order_id: O-1, amount: 9.00, at: -9d+15s}]}
  turns: ["You charged me twice AND the parcel never came. I want all of it back."]
  lanes: [orders, billing]
  ends: [reply]
  actions: [refund p1 9.00, refund p2 9.00]
- id: plain-uk-corrects-the-order-number
  shop: uk
  ledger: {orders: [{id: "99201", amount: 9.00, status: pending, at: -1d}, {id: "99202", amount: 14.00, status: pending, at: -1d}]}
  turns: ["Has order 99201 gone out?", "Sorry, I meant 99202.", "Then cancel 99202, please."]
  lanes: [orders]
  ends: [reply]
  actions: [cancel_order 99202, refund pay-99202 14.00]
