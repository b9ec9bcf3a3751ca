// sumfact in C++11: statuses as exceptions, and handles that free themselves.
#ifndef SUMFACT_HPP
#define SUMFACT_HPP

#include "sumfact.h"
#include <memory>
#include <stdexcept>

namespace sumfact {

// A failure, whose what() gives the cause and the remedy.
class error : public std::runtime_error {
  public:
    error(sumfact_status status, const char *message) : std::runtime_error(message), status_(status) {}
    sumfact_status status() const noexcept { return status_; }

  private:
    sumfact_status status_;
};

// Throws unless a call succeeded.
inline void check(sumfact_status status) {
    if (status != SUMFACT_OK) throw error(status, sumfact_message());
}

struct deleter {
    void operator()(sumfact_device *handle) const noexcept { sumfact_device_free(handle); }
    void operator()(sumfact_mesh *handle) const noexcept { sumfact_mesh_free(handle); }
    void operator()(sumfact_coefficient *handle) const noexcept { sumfact_coefficient_free(handle); }
    void operator()(sumfact_space *handle) const noexcept { sumfact_space_free(handle); }
    void operator()(sumfact_operator *handle) const noexcept { sumfact_operator_free(handle); }
    void operator()(sumfact_dirichlet *handle) const noexcept { sumfact_dirichlet_free(handle); }
    void operator()(sumfact_solver *handle) const noexcept { sumfact_solver_free(handle); }
};

template <class T> using handle = std::unique_ptr<T, deleter>;

// Calls a function that makes a handle, with all its arguments but the last:
//     auto mesh = sumfact::make<sumfact_mesh>(sumfact_mesh_read, "part.msh");
template <class T, class Function, class... Arguments> handle<T> make(Function function, Arguments... arguments) {
    T *made = nullptr;
    check(function(arguments..., &made));
    return handle<T>(made);
}

// Views numbers in the precision of their type.
inline sumfact_view view(const double *data, size_t len, sumfact_memory memory) {
    return {const_cast<double *>(data), len, memory, SUMFACT_F64};
}
inline sumfact_view view(const float *data, size_t len, sumfact_memory memory) {
    return {const_cast<float *>(data), len, memory, SUMFACT_F32};
}

} // namespace sumfact

#endif
