/* A constant that the test shares with its SQL. */
#pragma once

constexpr int TRACK_STRIDE = 1 << 2;
