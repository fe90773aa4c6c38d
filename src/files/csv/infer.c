#include "files/csv/infer.h"

#include <float.h>
#include <math.h>

#include "files/csv/date.h"
#include "files/csv/quick.h"

enum candidate {
    BOOLEAN = 1 << 0,
    LONG = 1 << 1,
    DOUBLE = 1 << 2,
    DECIMAL = 1 << 3,
    DATE = 1 << 4,
    TIMESTAMP = 1 << 5,
    TIMESTAMPTZ = 1 << 6,
    NUMBERS = LONG | DOUBLE | DECIMAL,
    MOMENTS = DATE | TIMESTAMP | TIMESTAMPTZ,
    ALL = BOOLEAN | NUMBERS | MOMENTS,
};

#define MAX_PRECISION 38
#define LONG_PRECISION 18 /* the most that Parquet stores as a long */

typedef struct guesser {
    ice_csv_guess *guess;
    const ice_csv_notation *notation;
    ice_buf scratch;
    ice_buf shown;
    month_cache month;
    bool points_may_group;
} guesser;

/* The next digit from `*at` on, before any exponent; 0 after the last. */
static uint8_t next_digit(ice_slice text, size_t *at, bool skip_zeros)
{
    while (*at < text.len && (text.data[*at] | 0x20) != 'e') {
        uint8_t byte = text.data[(*at)++];
        if (ice_is_digit(byte) && (byte != '0' || !skip_zeros))
            return byte - '0';
    }
    return 0;
}

/* Whether the nearest double shows the same digits again. */
static bool survives_as_double(guesser *self, ice_slice text)
{
    double value;
    size_t at = 0;
    size_t shown_at = 0;

    if (ice_real_parse(&value, text, false) != ICE_PARSED_EXACTLY)
        return false;
    self->shown.len = 0;
    ice_real_format(&self->shown, value, false);
    ice_slice shown = ice_buf_slice(&self->shown);
    for (size_t i = 0; i < text.len; i++)
        if (next_digit(text, &at, i == 0) != next_digit(shown, &shown_at, i == 0))
            return false;
    return true;
}

/* 007, +82 and 12E3 are codes as often as numbers, so they fit nothing. */
static unsigned fit_number(guesser *self, ice_slice text)
{
    ice_csv_guess *guess = self->guess;
    size_t sign = text.len && text.data[0] == '-';
    size_t whole = ice_digit_run(text, sign);
    size_t at = sign + whole;
    size_t places = at < text.len && text.data[at] == '.' ? ice_digit_run(text, at + 1) : 0;
    bool zero = whole && text.data[sign] == '0';
    int64_t integer;

    if (!whole) {
        double value;
        bool special =
            ice_real_parse(&value, text, false) == ICE_PARSED_EXACTLY && !isfinite(value);
        return special ? DOUBLE : 0;
    }
    if (zero && whole > 1)
        return 0;
    guess->has_digits = true;
    at += places ? places + 1 : 0;
    if (at < text.len) {
        bool signed_power = at + 1 < text.len && !ice_is_digit(text.data[at + 1]);
        return (places || signed_power) && survives_as_double(self, text) ? DOUBLE : 0;
    }

    unsigned fits = DECIMAL;
    bool grouped = self->points_may_group && ice_csv_has_lone_group(text, '.');
    guess->has_groups |= grouped;
    guess->has_fractions |= places && !grouped;
    if (grouped && !*guess->odd_value.text)
        guess->odd_value = ice_text_excerpt(text);
    guess->whole_digits = ICE_MAX(guess->whole_digits, (int)whole - zero);
    guess->scale = ICE_MAX(guess->scale, (int)places);
    guess->has_last_zeros |= places > 1 && text.data[at - 1] == '0';
    if (!places && (whole <= LONG_PRECISION || ice_integer_parse(&integer, text)))
        fits |= LONG;
    if (whole + places <= DBL_DIG || (places && survives_as_double(self, text)))
        fits |= DOUBLE;
    bool minus_zero = sign && zero && !next_digit(text, &(size_t){0}, true);
    return minus_zero && !places ? DOUBLE : fits;
}

static unsigned fit_moment(guesser *self, ice_slice text)
{
    const char *pattern = self->notation->date_format;
    ice_moment moment;
    int64_t value;

    if (!pattern && text.len == DATE_BYTES && quick_date(&value, &self->month, text.data))
        return DATE | TIMESTAMP;
    if (!pattern && quick_timestamp(&value, &self->month, text, false, NULL))
        return text.data[text.len - 1] == 'Z' ? TIMESTAMPTZ : TIMESTAMP;

    /* An ambiguous date counts as one, so that loading it asks for the format. */
    ice_date_form form = ice_date_read(&moment, text, pattern);
    bool version = !pattern && text.len < DATE_BYTES && memchr(text.data, '.', text.len);
    if (form == ICE_DATE_NONE || form == ICE_DATE_NUMBERLIKE || version ||
        ice_moment_value(&value, &moment, ice_type_of(ICE_TYPE_TIMESTAMPTZ), NULL) !=
            ICE_PARSED_EXACTLY)
        return 0;
    if (moment.has_offset || moment.region)
        return TIMESTAMPTZ;
    return moment.has_time ? TIMESTAMP : DATE | TIMESTAMP;
}

static unsigned fit(guesser *self, ice_slice text, unsigned open)
{
    char mark = self->notation->decimal_mark;
    unsigned fits = 0;
    ice_number_text room;

    if (open & BOOLEAN && (ice_text_is_word(text, "true") || ice_text_is_word(text, "false")))
        return BOOLEAN;
    if (open & NUMBERS)
        fits = fit_number(self, mark ? ice_csv_plain_number(&room, text, mark) : text);
    return open & MOMENTS ? fits | fit_moment(self, text) : fits;
}

static ice_status guess_column(guesser *self, const ice_csv_chunk *chunk, size_t column,
                               ice_error *err)
{
    ice_csv_guess *guess = self->guess;
    const bool plain = !chunk->layout->dialect.padded;

    for (size_t row = 0; row < chunk->row_count && guess->ruled_out != ALL; row++) {
        ice_csv_field field = {ice_csv_cell(chunk, row, column), false};
        if (!plain || field.text.data[0] == '"')
            ICE_CHECK(ice_csv_read_cell(&field, &self->scratch, chunk, row, column, err));
        if (!field.text.len || field.text.data[0] <= ' ' ||
            field.text.data[field.text.len - 1] <= ' ')
            field.text = ice_text_trim(field.text);
        if (!field.text.len ||
            (self->notation->nulls.count && ice_csv_is_null(&field, false, self->notation)))
            continue;
        guess->ruled_out |= ALL & ~fit(self, field.text, ~guess->ruled_out);
        if (guess->ruled_out == ALL && guess->has_values)
            guess->odd_value = ice_text_excerpt(field.text);
        guess->has_values = true;
    }
    return ice_buf_check(&self->shown, err);
}

ice_status ice_csv_guess_chunk(ice_csv_guess *guesses, const ice_csv_chunk *chunk,
                               const ice_csv_notation *notation, ice_error *err)
{
    guesser self = {.notation = notation,
                    .points_may_group =
                        chunk->layout->dialect.separator == ';' && !notation->decimal_mark};
    ice_status rc = ICE_OK;

    for (size_t i = 0; rc == ICE_OK && i < chunk->layout->column_count; i++) {
        ice_csv_guess guess = guesses[i];
        self.guess = &guess;
        rc = guess_column(&self, chunk, i, err);
        guesses[i] = guess;
    }
    ice_buf_clear(&self.scratch);
    ice_buf_clear(&self.shown);
    return rc;
}

void ice_csv_guess_merge(ice_csv_guess *guess, const ice_csv_guess *other)
{
    guess->ruled_out |= other->ruled_out;
    guess->has_values |= other->has_values;
    if (!*guess->odd_value.text)
        guess->odd_value = other->odd_value;
    guess->has_groups |= other->has_groups;
    guess->has_fractions |= other->has_fractions;
    guess->has_digits |= other->has_digits;
    guess->has_last_zeros |= other->has_last_zeros;
    guess->whole_digits = ICE_MAX(guess->whole_digits, other->whole_digits);
    guess->scale = ICE_MAX(guess->scale, other->scale);
}

const ice_type *ice_csv_guess_type(ice_arena *arena, const ice_csv_guess *guess)
{
    bool doubtful = guess->has_groups && !guess->has_fractions;
    unsigned open = guess->has_values && !doubtful ? ~guess->ruled_out : 0;
    int precision = guess->whole_digits + guess->scale;
    bool decimal = open & DECIMAL && precision <= MAX_PRECISION;

    if (open & BOOLEAN)
        return ice_type_of(ICE_TYPE_BOOLEAN);
    if (open & MOMENTS)
        return ice_type_of(open & DATE        ? ICE_TYPE_DATE
                           : open & TIMESTAMP ? ICE_TYPE_TIMESTAMP
                                              : ICE_TYPE_TIMESTAMPTZ);
    if (open & LONG)
        return ice_type_of(ICE_TYPE_LONG);
    if (open & DOUBLE && guess->has_digits && !(decimal && guess->has_last_zeros))
        return ice_type_of(ICE_TYPE_DOUBLE);
    if (decimal)
        return ice_type_decimal(
            arena, precision < LONG_PRECISION - 3 ? LONG_PRECISION : MAX_PRECISION, guess->scale);
    return ice_type_of(ICE_TYPE_STRING);
}
