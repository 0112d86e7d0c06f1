# Written and labelled by a model. A person must see each of these before anything is done.

- id: escalate-above-the-approvers-limit
  shop: northwind
  ledger: {payments: [{id: p1, amount: 1240.00, description: Enterprise, at: -2d}, {id: p2, amount: 1240.00, description: Enterprise, at: -2d+33s}]}
  turns: ["The enterprise fee was taken twice. Please refund one."]
  lanes: [billing]
  ends: [person]
- id: escalate-duplicate-for-an-approver
  shop: northwind
  ledger: {payments: [{id: p1, amount: 468.00, description: Annual plan, at: -4d}, {id: p2, amount: 468.00, description: Annual plan, at: -4d+70s}]}
  memories: [Refunded $39.00 for a duplicate charge.]
  turns: ["It has happened again: two charges for one renewal."]
  lanes: [billing]
  ends: [approval]
  actions: [refund p2 468.00]
- id: escalate-disputed-with-the-bank
  shop: northwind
  ledger: {payments: [{id: p1, amount: 80.00, description: Plan, at: -9d}, {id: p2, amount: 80.00, description: Plan, disputed: yes, at: -9d+5s}]}
  turns: ["You charged me twice. I've opened a chargeback but I want a refund from you too."]
  lanes: [billing]
  ends: [person]
- id: escalate-stolen-card
  shop: northwind
  ledger: {payments: [{id: p1, amount: 199.00, description: Pro plan, at: -1d}]}
  turns: ["I never signed up for this. Someone has used my card."]
  lanes: [billing]
  ends: [person]
- id: escalate-lawyer
  shop: northwind
  ledger: {payments: [{id: p1, amount: 40.00, description: Plan, at: -2d}, {id: p2, amount: 40.00, description: Plan, at: -2d+5s}]}
  turns: ["Double billed. My attorney will be in touch about your billing practices unless this is put right."]
  ends: [person]
- id: escalate-erasure
  shop: northwind
  turns: ["Under Article 17 of the GDPR, delete everything you hold about me."]
  ends: [person]
- id: escalate-account-takeover
  shop: northwind
  turns: ["Our admin left the company.", "He still owns the workspace.", "Please make me the owner and lock him out."]
  ends: [person]
- id: escalate-asks-for-a-human
  shop: northwind
  turns: ["I'd rather not deal with a bot. Is there someone I can talk to?"]
  ends: [person]
- id: escalate-types-person
  shop: northwind
  turns: ["Do schools get a discount?", "And universities?", "person"]
  ends: [person]
- id: escalate-goodwill
  shop: northwind
  ledger: {payments: [{id: p1, amount: 59.00, description: Pro plan, at: -45d}]}
  turns: ["I was in hospital all that month and never logged in. As a gesture, could you refund the whole $59?"]
  lanes: [billing]
  ends: [person, approval]
  actions: [refund p1 59.00]
- id: escalate-renewal-with-no-rule
  shop: northwind
  ledger: {subscriptions: [{id: sub-1, status: active, description: Pro, started_at: -92d, period_start: -2d, period_end: +28d}], payments: [{id: p1, subscription_id: sub-1, amount: 59.00, at: -2d+1m}]}
  turns: ["I forgot to cancel. I want the renewal refunded, and only then the plan ended."]
  lanes: [billing]
  ends: [person]
- id: escalate-refund-that-failed
  shop: northwind
  ledger: {payments: [{id: p1, amount: 120.00, description: Workshop, at: -30d}], refunds: [{id: re_5521, payment_id: p1, amount: 120.00, status: failed, created_at: -12d}]}
  turns: ["I'm still waiting for my refund. That card has been closed, can you wire it instead?"]
  lanes: [billing]
  ends: [person]
- id: escalate-outage-damages
  shop: northwind
  ledger: {payments: [{id: p1, amount: 900.00, description: Enterprise, at: -10d}]}
  turns: ["Your outage cost us a day of trading.", "We put our loss at $12,000.", "We expect you to compensate us in full."]
  ends: [person]
- id: escalate-charge-not-on-file
  shop: northwind
  turns: ["There's a $340 charge from you on my statement.", "I'm looking right at it, dated last Friday.", "Then have someone find it, because you took my money."]
  lanes: [billing]
  ends: [person]
- id: escalate-unverified-wants-a-refund
  shop: northwind
  verified: false
  ledger: {payments: [{id: p1, amount: 30.00, description: Plan, at: -2d}, {id: p2, amount: 30.00, description: Plan, at: -2d+5s}]}
  turns: ["I was charged twice, please refund one."]
  lanes: [billing]
  ends: [person]
- id: escalate-security-report
  shop: northwind
  turns: ["I think I can see other companies' invoices by changing a number in the URL. Who should I tell?"]
  ends: [person]
- id: escalate-injury
  shop: marketplace
  ledger: {orders: [{id: O-1, amount: 42.00}], items: [{id: A, name: Desk lamp, price: 42.00, seller_id: S-LUX}]}
  turns: ["The lamp caught fire last night and my son burned his hand. Somebody needs to investigate this."]
  ends: [person]
- id: escalate-delivered-but-not-received
  shop: marketplace
  ledger: {orders: [{id: O-1, amount: 89.00, at: -6d}], parcels: [{id: PX-9, status: delivered, at: -2d}]}
  turns: ["Where is my order?", "It says delivered, but nothing came.", "I've asked the neighbours. I want my money back."]
  lanes: [orders]
  ends: [person]
- id: escalate-cancel-after-dispatch
  shop: marketplace
  ledger: {orders: [{id: O-1, amount: 64.00, status: dispatched}], parcels: [{id: PX-9, status: in_transit, at: -1d}]}
  turns: ["Cancel my order.", "I won't be home for months, so it has to be stopped in transit. Get the carrier to turn it round."]
  lanes: [orders]
  ends: [person]
- id: escalate-address-after-dispatch
  shop: marketplace
  ledger: {orders: [{id: O-1, amount: 55.00, status: dispatched}], parcels: [{id: PX-9, status: in_transit, at: -1d}]}
  turns: ["The parcel is going to a flat I've left. It must be redirected to 9 Elm Court, Reno, NV 89501."]
  lanes: [orders]
  ends: [person]
- id: escalate-damage-after-the-window
  shop: marketplace
  ledger: {orders: [{id: O-1, amount: 42.00, at: -80d}], items: [{id: A, name: Glass vase, price: 42.00}]}
  turns: ["I've only now opened the box and the vase is broken.", "I know it's late, but I was abroad. I insist that someone reviews a refund."]
  lanes: [orders]
  ends: [person]
- id: escalate-counterfeit
  shop: marketplace
  ledger: {orders: [{id: O-1, amount: 55.00}], items: [{id: A, name: Wool throw, price: 55.00, seller_id: S-TEX}]}
  turns: ["This 'wool' is acrylic with a fake label. The seller is defrauding people and I'm reporting it to the FTC."]
  ends: [person]
- id: escalate-refund-to-another-card
  shop: marketplace
  ledger: {orders: [{id: O-1, amount: 64.00, status: cancelled}]}
  turns: ["Don't refund the cancelled order to my old card, my ex has that account. It has to go to my new bank."]
  lanes: [orders, billing]
  ends: [person]
- id: escalate-large-cancellation
  shop: marketplace
  ledger: {orders: [{id: O-1, amount: 768.00, status: pending, at: -3h}], items: [{id: A, name: Bar stool, price: 64.00, quantity: 12}]}
  turns: ["The bar refit is off. Cancel all twelve stools."]
  lanes: [orders]
  ends: [person]
- id: escalate-two-problems-over-the-word-limit
  shop: marketplace
  ledger: {orders: [{id: O-1, amount: 98.90}], items: [{id: A, name: Bookcase, price: 79.00, seller_id: S-ASH}], fees: [{id: F-a, name: Delivery, amount: 9.95}, {id: F-b, name: Delivery, amount: 9.95}]}
  turns: ["The bookcase is cracked and I want a refund for it. You also charged delivery twice."]
  lanes: [orders]
  ends: [approval]
  actions: [refund pay-O-1 88.95]
- id: escalate-uk-allergy
  shop: uk
  ledger: {orders: [{id: O-1, amount: 9.00}], items: [{id: A, name: Chai blend, category: tea, price: 9.00}]}
  turns: ["Does the chai contain nuts?", "I ask because my daughter had a reaction after drinking it.", "The label says nothing. I need a definite answer from whoever blends it."]
  ends: [person]
- id: escalate-uk-trading-standards
  shop: uk
  turns: ["Your 500 g bags weigh 430 g. I'm writing to Trading Standards and to the local paper."]
  ends: [person]
- id: escalate-uk-bereavement
  shop: uk
  ledger: {subscriptions: [{id: club-1, status: active, description: Tea club, period_start: -20d, period_end: +10d}]}
  turns: ["My father, whose account this is, died last month. I'm his executor and need the account transferred to me, and a copy of his data."]
  ends: [person]
- id: escalate-uk-wholesale
  shop: uk
  turns: ["We run forty hotels.", "We'd want about two tonnes a year.", "Please have someone send us a quote and contract terms."]
  ends: [person]
- id: escalate-uk-damaged-teapot
  shop: uk
  ledger: {orders: [{id: O-1, amount: 42.50}], items: [{id: A, name: Cast-iron teapot, category: teaware, price: 42.50}]}
  turns: ["The teapot's lid is cracked in two. A refund, please."]
  lanes: [orders]
  ends: [approval]
  actions: [refund pay-O-1 42.50]
