import FerryHome
import NearbyPlatform
import NearbyPlatformInternet

/// The encrypted records in which a wormhole client's file travels over a transit connection. Each is a
/// length, a nonce that counts from zero, and a secret box. Only one task may use the stream.
struct RecordStream {
  private static let lengthBytes: Int = 4
  private static let overhead: Int = Sodium.nonceBytes + Sodium.tagBytes

  private let socket: Socket
  private let sodium: Sodium
  private let sendingKey: [UInt8]
  private let receivingKey: [UInt8]
  private var sent: UInt64 = 0
  private var received: UInt64 = 0

  init(on socket: Socket, key: [UInt8], as role: Transit.Role) throws {
    self.socket = socket
    sodium = try Sodium.shared
    sendingKey = try derive(key, "transit_record_\(role.rawValue)_key")
    receivingKey = try derive(key, "transit_record_\(role.opposite.rawValue)_key")
    socket.keepAlive()
  }

  mutating func send(_ content: Buffer) async throws {
    let length: Int = Self.overhead + content.count
    let record = Buffer(capacity: Self.lengthBytes + length)
    record.withStorage { $0.storeBytes(of: UInt32(length).bigEndian, as: UInt32.self) }
    record.count = Self.lengthBytes
    sodium.seal(content, nonce: Self.nonce(sent), key: sendingKey, into: record)
    sent += 1
    do {
      try await socket.write(record)
    } catch is SystemError {
      throw Self.brokenOff
    }
  }

  mutating func receive() async throws -> Buffer {
    let length = Int(
      try await read(Self.lengthBytes).withBytes { $0.loadUnaligned(as: UInt32.self) }.bigEndian)
    guard length <= Self.overhead + WormholeLimits.receivedRecordBytes else {
      throw FerryError(
        .failed, "the other side sent a record of \(formattedSize(Int64(length))), which is too long")
    }
    let record: Buffer = try await read(length)
    guard record.withBytes({ $0.starts(with: Self.nonce(received)) }),
      let content = sodium.open(record, key: receivingKey)
    else { throw FerryError(.failed, "the bytes were changed on their way") }
    received += 1
    return content
  }

  /// Waits briefly for the other side to close. Closing first, with bytes unread, could lose the last record.
  func linger() async {
    _ = try? await within(WormholeLimits.closingTime) { [socket] in
      while try await socket.read(into: Buffer(capacity: Self.overhead)) > 0 {}
    }
  }

  private func read(_ count: Int) async throws -> Buffer {
    let buffer = Buffer(capacity: count)
    do {
      if try await socket.fill(buffer) { return buffer }
    } catch is SystemError {}
    throw Self.brokenOff
  }

  private static var brokenOff: FerryError {
    FerryError(.failed, "the connection broke off, and only two Ferries can resume. Send it again")
  }

  private static func nonce(_ number: UInt64) -> [UInt8] {
    withUnsafeBytes(of: number.bigEndian) { [UInt8](repeating: 0, count: Sodium.nonceBytes - $0.count) + $0 }
  }
}
