import Glibc

/// A C library that is loaded at run time. Avahi, libcurl, libmicrohttpd and libqrencode are loaded this way,
/// so that they cost no start-up time or memory until they are used.
///
/// The library's symbols are not visible to other libraries. It is never unloaded, so its functions stay
/// valid.
package struct DynamicLibrary: Sendable {
  /// A library or function that could not be loaded, with a remedy for the user.
  package struct Failure: Error, CustomStringConvertible {
    package let description: String
  }

  private let name: String
  private let handle: UInt

  /// Loads the library `name`. If loading fails, the error advises the user to install `debianPackage`.
  package init(_ name: String, debianPackage: String) throws(Failure) {
    guard let handle = dlopen(name, RTLD_NOW | RTLD_LOCAL) else {
      let cause: String = dlerror().map { String(cString: $0) } ?? "not found"
      throw Failure(description: "cannot load \(name): \(cause). Install \(debianPackage).")
    }
    self.name = name
    self.handle = UInt(bitPattern: handle)
  }

  /// Returns the function named `symbol`. `Function` must be the `@convention(c)` type that the library's
  /// header declares.
  package func function<Function>(_ symbol: String) throws(Failure) -> Function {
    guard let address = dlsym(UnsafeMutableRawPointer(bitPattern: handle), symbol) else {
      throw Failure(description: "\(name) lacks \(symbol). Install a newer version of it.")
    }
    return unsafeBitCast(address, to: Function.self)
  }
}
