import Glibc

/// A C library loaded on first use with its symbols kept private. It is never unloaded.
package struct DynamicLibrary: Sendable {
  package struct Failure: Error, CustomStringConvertible {
    package let description: String
  }

  private let name: String
  private let handle: UInt

  /// `debianPackage` is named in the error as the remedy.
  package init(_ name: String, debianPackage: String) throws(Failure) {
    guard let handle = dlopen(name, RTLD_NOW | RTLD_LOCAL) else {
      let cause: String = dlerror().map { String(cString: $0) } ?? "not found"
      throw Failure(description: "cannot load \(name): \(cause). Install \(debianPackage).")
    }
    self.name = name
    self.handle = UInt(bitPattern: handle)
  }

  /// `Function` must be the `@convention(c)` type that the library's header declares.
  package func function<Function>(_ symbol: String) throws(Failure) -> Function {
    guard let address = dlsym(UnsafeMutableRawPointer(bitPattern: handle), symbol) else {
      throw Failure(description: "\(name) lacks \(symbol). Install a newer version of it.")
    }
    return unsafeBitCast(address, to: Function.self)
  }
}
