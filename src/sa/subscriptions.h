/* sa/subscriptions.h: InformInfo and its record: lists, starts and ends subscriptions, and says what each asks for. */
#pragma once
#include "db/subscriptions.h"
#include "sa/query.h"

SaRead subscriptions_read;
SaWrite subscriptions_set;

/* Leaves partitions aside. `subject_lid` is that of the port that the notice is about, or 0. */
bool subscription_wants(const Subscription *subscription, const SaNotice *notice, uint16_t subject_lid);
