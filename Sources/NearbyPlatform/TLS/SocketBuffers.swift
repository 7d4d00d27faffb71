import CNearbyOpenSSL

/// The bytes between TLS and a socket, gathered so that one system call moves many records. It holds no
/// storage while it is empty.
///
/// OpenSSL's own read-ahead is not used: it moves all its unread bytes again for every record.
final class SocketBuffers {
  private static let smallSize: Int = 4 << 10

  private var input: Buffer?
  private var inputOffset: Int = 0
  private var output: [Buffer] = []
  private var outputOffset: Int = 0
  /// How many more bytes are about to be appended, so that they land in one buffer.
  var expectedOutput: Int = 0

  var hasOutput: Bool { !output.isEmpty }

  /// Makes one `recv`, unless bytes are still waiting. Returns false at the end of the stream.
  func fill(from socket: Socket, isLarge: Bool) throws(SystemError) -> Bool {
    guard input == nil else { return true }
    let buffer = Buffer(capacity: isLarge ? Buffer.pooledCapacity : Self.smallSize)
    guard let count = try socket.receive(into: buffer) else { return true }
    if count > 0 {
      input = buffer
      inputOffset = 0
    }
    return count > 0
  }

  /// Moves waiting input to `destination`, and returns how much.
  func take(into destination: UnsafeMutableRawBufferPointer) -> Int {
    guard let input else { return 0 }
    let count: Int = min(destination.count, input.count - inputOffset)
    input.withBytes {
      destination.copyMemory(from: UnsafeRawBufferPointer(rebasing: $0[inputOffset..<inputOffset + count]))
    }
    inputOffset += count
    if inputOffset == input.count { self.input = nil }
    return count
  }

  func append(_ bytes: UnsafeRawBufferPointer) {
    var rest: UnsafeRawBufferPointer = bytes
    while !rest.isEmpty {
      guard let last = output.last, last.count < last.capacity else {
        output.append(
          Buffer(capacity: min(max(rest.count, expectedOutput, Self.smallSize), Buffer.pooledCapacity)))
        continue
      }
      let count: Int = min(rest.count, last.capacity - last.count)
      last.withStorage {
        UnsafeMutableRawBufferPointer(rebasing: $0[last.count...]).copyMemory(
          from: UnsafeRawBufferPointer(rebasing: rest[..<count]))
      }
      last.count += count
      expectedOutput = max(0, expectedOutput - count)
      rest = UnsafeRawBufferPointer(rebasing: rest[count...])
    }
  }

  /// Sends until nothing is left or the socket is full.
  func flush(to socket: Socket) throws(SystemError) {
    while let first = output.first {
      outputOffset += try socket.send(first, from: outputOffset)
      guard outputOffset == first.count else { return }
      output.removeFirst()
      outputOffset = 0
    }
  }

  /// An OpenSSL I/O object over these buffers, which must outlive it. Its writes never block.
  func makeBIO() -> OpaquePointer? {
    guard let method = OpaquePointer(bitPattern: Self.method), let bio = BIO_new(method) else { return nil }
    BIO_set_data(bio, Unmanaged.passUnretained(self).toOpaque())
    BIO_set_init(bio, 1)
    return bio
  }

  private static func owner(of bio: OpaquePointer?) -> SocketBuffers {
    Unmanaged.fromOpaque(BIO_get_data(bio)).takeUnretainedValue()
  }

  private static let method: UInt = {
    guard let method = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "buffers") else { return 0 }
    BIO_meth_set_write(method) { bio, bytes, count in
      SocketBuffers.owner(of: bio).append(UnsafeRawBufferPointer(start: bytes, count: Int(count)))
      return count
    }
    BIO_meth_set_read(method) { bio, bytes, capacity in
      let count: Int = SocketBuffers.owner(of: bio).take(
        into: UnsafeMutableRawBufferPointer(start: bytes, count: Int(capacity)))
      (count == 0 ? BIO_set_flags : BIO_clear_flags)(bio, BIO_FLAGS_READ | BIO_FLAGS_SHOULD_RETRY)
      return count == 0 ? -1 : Int32(count)
    }
    BIO_meth_set_ctrl(method) { _, command, _, _ in command == BIO_CTRL_FLUSH ? 1 : 0 }
    return UInt(bitPattern: method)
  }()
}
