/* The end of a program that takes a user's expression; the host appends it and closes the function.
 * Offsets are integers, for which OpenCL's overloads of the real functions are ambiguous. */
#ifdef HAS_EXPRESSION

#define REAL_1(name)                                                                                         \
    (float a)                                                                                                \
    {                                                                                                        \
        return name(a);                                                                                      \
    }
#define REAL_2(name)                                                                                         \
    (float a, float b)                                                                                       \
    {                                                                                                        \
        return name(a, b);                                                                                   \
    }
/* clang-format off */
INLINE float real_sqrt REAL_1(sqrt)
INLINE float real_exp REAL_1(exp)
INLINE float real_log REAL_1(log)
INLINE float real_fabs REAL_1(fabs)
INLINE float real_hypot REAL_2(hypot)
INLINE float real_pow REAL_2(pow)
/* clang-format on */
#undef sqrt
#undef exp
#undef log
#undef fabs
#undef hypot
#undef pow
#undef abs
#undef min
#undef max
#define sqrt real_sqrt
#define exp real_exp
#define log real_log
#define fabs real_fabs
#define hypot real_hypot
#define pow real_pow
#define abs(a) ((a) < 0 ? -(a) : (a)) /* OpenCL's is unsigned, so 1 - abs(dx) would wrap. */
#define min(a, b) ((b) < (a) ? (b) : (a))
#define max(a, b) ((b) > (a) ? (b) : (a))

#endif
