import NearbyPlatform

/// The functions of libsodium that the wormhole protocol needs: the secret box, and the Ed25519 group.
///
/// The library is loaded on first use. Any thread may call it. Every key, scalar and point has 32 bytes, and
/// a call with another length fails.
package struct Sodium: Sendable {
  private typealias Bytes = UnsafeRawPointer?
  private typealias Output = UnsafeMutableRawPointer?
  private typealias Box = @convention(c) (Output, Bytes, UInt64, Bytes, Bytes) -> Int32
  private typealias Binary = @convention(c) (Output, Bytes, Bytes) -> Int32

  package static let nonceBytes: Int = 24
  /// The bytes that a secret box adds to its message.
  package static let tagBytes: Int = 16
  private static let keyBytes: Int = 32
  private static let loaded = Result { try Sodium() }

  private let sealBox: Box
  private let openBox: Box
  private let addPoints: Binary
  private let subtractPoints: Binary
  private let multiplyPoint: Binary
  private let multiplyBase: @convention(c) (Output, Bytes) -> Int32
  private let reduceScalar: @convention(c) (Output, Bytes) -> Void
  private let fillRandomly: @convention(c) (Output, Int) -> Void

  package static var shared: Sodium { get throws { try loaded.get() } }

  private init() throws {
    let library = try DynamicLibrary("libsodium.so.23", debianPackage: "libsodium23")
    let start: @convention(c) () -> Int32 = try library.function("sodium_init")
    // The result is negative only if the system has no source of randomness, and libsodium then aborts.
    _ = start()
    sealBox = try library.function("crypto_secretbox_easy")
    openBox = try library.function("crypto_secretbox_open_easy")
    addPoints = try library.function("crypto_core_ed25519_add")
    subtractPoints = try library.function("crypto_core_ed25519_sub")
    multiplyPoint = try library.function("crypto_scalarmult_ed25519_noclamp")
    multiplyBase = try library.function("crypto_scalarmult_ed25519_base_noclamp")
    reduceScalar = try library.function("crypto_core_ed25519_scalar_reduce")
    fillRandomly = try library.function("randombytes_buf")
  }

  package func randomBytes(_ count: Int) -> [UInt8] {
    var bytes = [UInt8](repeating: 0, count: count)
    fillRandomly(&bytes, count)
    return bytes
  }

  // MARK: The secret box

  /// Appends `nonce` and the encrypted `message` to `output`, which must have room for them. A key must never
  /// be used twice with one nonce.
  package func seal(_ message: Buffer, nonce: [UInt8], key: [UInt8], into output: Buffer) {
    precondition(nonce.count == Self.nonceBytes && key.count == Self.keyBytes)
    let start: Int = output.count
    output.count += Self.nonceBytes + Self.tagBytes + message.count
    output.withStorage { storage in
      UnsafeMutableRawBufferPointer(rebasing: storage[start...]).copyBytes(from: nonce)
      let box: Output = storage.baseAddress?.advanced(by: start + Self.nonceBytes)
      _ = message.withBytes { sealBox(box, $0.baseAddress, UInt64($0.count), nonce, key) }
    }
  }

  /// Returns the message of a nonce that is followed by a box, or nil unless `key` sealed it.
  package func open(_ sealed: Buffer, key: [UInt8]) -> Buffer? {
    let count: Int = sealed.count - Self.nonceBytes - Self.tagBytes
    guard count >= 0, key.count == Self.keyBytes else { return nil }
    let message = Buffer(capacity: count)
    message.count = count
    let status: Int32 = sealed.withBytes { bytes in
      let box: Bytes = bytes.baseAddress?.advanced(by: Self.nonceBytes)
      return message.withStorage {
        openBox($0.baseAddress, box, UInt64(count + Self.tagBytes), bytes.baseAddress, key)
      }
    }
    return status == 0 ? message : nil
  }

  /// Returns a random nonce, followed by the encrypted `message`.
  package func seal(_ message: [UInt8], key: [UInt8]) -> [UInt8] {
    let output = Buffer(capacity: Self.nonceBytes + Self.tagBytes + message.count)
    seal(Buffer(copying: message), nonce: randomBytes(Self.nonceBytes), key: key, into: output)
    return output.withBytes { Array($0) }
  }

  package func open(_ sealed: [UInt8], key: [UInt8]) -> [UInt8]? {
    open(Buffer(copying: sealed), key: key)?.withBytes { Array($0) }
  }

  // MARK: The Ed25519 group

  /// Returns a little-endian number of up to 64 bytes, modulo the group's order.
  package func scalar(reducing number: [UInt8]) -> [UInt8] {
    var scalar = [UInt8](repeating: 0, count: Self.keyBytes)
    reduceScalar(&scalar, number + [UInt8](repeating: 0, count: 2 * Self.keyBytes))
    return scalar
  }

  /// Multiplies the base point, or returns nil if `scalar` is zero.
  package func multiplyBase(by scalar: [UInt8]) -> [UInt8]? {
    var point = [UInt8](repeating: 0, count: Self.keyBytes)
    return scalar.count == Self.keyBytes && multiplyBase(&point, scalar) == 0 ? point : nil
  }

  /// Returns nil if `point` is outside the group of prime order, or if the product is the identity.
  package func multiply(_ point: [UInt8], by scalar: [UInt8]) -> [UInt8]? {
    apply(multiplyPoint, scalar, point)
  }

  /// Returns nil if either point is not on the curve.
  package func add(_ left: [UInt8], _ right: [UInt8]) -> [UInt8]? { apply(addPoints, left, right) }

  /// Returns nil if either point is not on the curve.
  package func subtract(_ left: [UInt8], _ right: [UInt8]) -> [UInt8]? { apply(subtractPoints, left, right) }

  private func apply(_ operation: Binary, _ left: [UInt8], _ right: [UInt8]) -> [UInt8]? {
    guard left.count == Self.keyBytes, right.count == Self.keyBytes else { return nil }
    var point = [UInt8](repeating: 0, count: Self.keyBytes)
    return operation(&point, left, right) == 0 ? point : nil
  }
}
