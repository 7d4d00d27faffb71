import Glibc
import NearbyPlatform

/// The owner of one sd-bus message, which converts its arguments from and to `BusValue`. It exists only while
/// `Bus` holds its lock.
final class BusMessage {
  let handle: SDBus.Handle
  private let library: SDBus

  init(owning handle: SDBus.Handle, _ library: SDBus) {
    self.handle = handle
    self.library = library
  }

  /// Takes the message that the sd-bus function `create` makes.
  convenience init(_ library: SDBus, create: (SDBus.Out<SDBus.Handle?>) -> Int32) throws(BusError) {
    var handle: SDBus.Handle?
    try SDBus.check(create(&handle))
    guard let handle else { throw .disconnected }
    self.init(owning: handle, library)
  }

  deinit { _ = library.release(handle) }

  var isCall: Bool { library.isCall(handle, nil, nil) > 0 }
  var path: String { Self.string(library.path(handle)) }
  var member: String { Self.string(library.member(handle)) }

  /// The number of the call that this message answers, or nil if it is not a reply.
  var replyCookie: UInt64? {
    var cookie: UInt64 = 0
    return library.replyCookie(handle, &cookie) < 0 ? nil : cookie
  }

  /// Returns the arguments, or throws the error that the message carries.
  func result() throws(BusError) -> [BusValue] {
    guard let error = library.error(handle) else { return try readAll() }
    throw BusError(name: Self.string(error[0]), Self.string(error[1]))
  }

  // MARK: Writing

  func append(_ values: [BusValue]) throws(BusError) {
    for value in values { try append(value) }
  }

  private func append(_ value: BusValue) throws(BusError) {
    switch value {
    case .bool(let flag): try append("b", number: Int32(flag ? 1 : 0))
    case .byte(let number): try append("y", number: number)
    case .uint32(let number): try append("u", number: number)
    case .integer(let number): try append("x", number: number)
    case .string(let text): try SDBus.check(library.appendBasic(handle, Self.code("s"), text))
    case .path(let text): try SDBus.check(library.appendBasic(handle, Self.code("o"), text))
    case .descriptor(let file):
      try file.withNumber { (number) throws(BusError) in try append("h", number: number) }
    case .bytes(let bytes): try append("a", of: "y", bytes.map(BusValue.byte))
    case .array(let elements, let signature): try append("a", of: signature, elements)
    case .entry(let key, let value): try append("e", of: key.signature + value.signature, [key, value])
    case .structure(let fields): try append("r", of: fields.map(\.signature).joined(), fields)
    case .variant(let inner): try append("v", of: inner.signature, [inner])
    }
  }

  private func append(_ type: Unicode.Scalar, number: some FixedWidthInteger) throws(BusError) {
    try SDBus.check(withUnsafePointer(to: number) { library.appendBasic(handle, Self.code(type), $0) })
  }

  private func append(_ type: Unicode.Scalar, of signature: String, _ values: [BusValue]) throws(BusError) {
    try SDBus.check(library.openContainer(handle, Self.code(type), signature))
    try append(values)
    try SDBus.check(library.closeContainer(handle))
  }

  // MARK: Reading

  /// Reads to the end of the current container. The bus daemon bounds a message's size and depth.
  private func readAll() throws(BusError) -> [BusValue] {
    var values: [BusValue] = []
    var type: CChar = 0
    var contents: SDBus.Text?
    while try SDBus.check(library.peekType(handle, &type, &contents)) > 0 {
      values.append(try contents == nil ? readBasic(type) : readContainer(type, of: Self.string(contents)))
    }
    return values
  }

  private func readContainer(_ type: CChar, of signature: String) throws(BusError) -> BusValue {
    try SDBus.check(library.enterContainer(handle, type, signature))
    let values: [BusValue] = try readAll()
    try SDBus.check(library.exitContainer(handle))
    return switch type {
    case Self.code("a") where signature == "y": .bytes(values.map { UInt8(clamping: $0.integer ?? 0) })
    case Self.code("a"): .array(values, of: signature)
    case Self.code("e") where values.count == 2: .entry(values[0], values[1])
    case Self.code("v") where values.count == 1: .variant(values[0])
    default: .structure(values)
    }
  }

  private func readBasic(_ type: CChar) throws(BusError) -> BusValue {
    func read<Value: BitwiseCopyable>(_ zero: Value) throws(BusError) -> Value {
      var value: Value = zero
      try SDBus.check(withUnsafeMutablePointer(to: &value) { library.readBasic(handle, type, $0) })
      return value
    }
    switch Unicode.Scalar(UInt8(truncatingIfNeeded: type)) {
    case "b": return .bool(try read(Int32.zero) != 0)
    case "y": return .byte(try read(0))
    case "u": return .uint32(try read(0))
    case "n": return .integer(Int64(try read(Int16.zero)))
    case "q": return .integer(Int64(try read(UInt16.zero)))
    case "i": return .integer(Int64(try read(Int32.zero)))
    case "x": return .integer(try read(0))
    case "t": return .integer(Int64(clamping: try read(UInt64.zero)))
    // No caller needs a fraction, but one must not make the rest of a message unreadable.
    case "d": return .string(String(try read(Double.zero)))
    case "o": return .path(Self.string(try read(SDBus.Text?.none)))
    case "h":
      // The message owns the descriptor that it gives.
      let copy: Int32 = fcntl(try read(Int32.zero), F_DUPFD_CLOEXEC, 3)
      return .descriptor(Descriptor(owning: try SDBus.check(copy < 0 ? -errno : copy)))
    default: return .string(Self.string(try read(SDBus.Text?.none)))
    }
  }

  private static func code(_ type: Unicode.Scalar) -> CChar { CChar(truncatingIfNeeded: type.value) }
  private static func string(_ text: SDBus.Text?) -> String { text.map { String(cString: $0) } ?? "" }
}
