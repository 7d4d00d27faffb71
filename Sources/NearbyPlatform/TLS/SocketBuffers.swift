import CNearbyOpenSSL

/// The input and output buffers between a `TLSStream` and its socket, which let one system call move many TLS
/// records. They hold no storage while they are empty. Only one thread may use them at a time.
///
/// OpenSSL's own read-ahead is not used, because it moves all its unread bytes again for every record.
final class SocketBuffers {
  private static let smallSize: Int = 4 << 10

  private var input: Buffer?
  private var inputOffset: Int = 0
  private var output: [Buffer] = []
  /// The number of bytes of the first output buffer that have been sent.
  private var outputOffset: Int = 0
  /// The number of bytes that the caller is about to append. A new output buffer is sized to hold them all.
  var expectedOutput: Int = 0

  var hasOutput: Bool { !output.isEmpty }

  /// Receives once from `socket`, unless earlier input is still unread. Returns false at the end of the
  /// stream.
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

  /// Moves unread input to `destination`, and returns the number of bytes moved.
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

  /// Sends the buffered output until none is left or the socket is full.
  func flush(to socket: Socket) throws(SystemError) {
    while let first = output.first {
      outputOffset += try socket.send(first, from: outputOffset)
      guard outputOffset == first.count else { return }
      output.removeFirst()
      outputOffset = 0
    }
  }

  /// Returns an OpenSSL I/O object (BIO) that reads from and writes to these buffers, which must outlive it.
  /// Writes to the BIO never block.
  func makeBIO() -> OpaquePointer? {
    guard let method = OpaquePointer(bitPattern: Self.method), let bio = BIO_new(method) else { return nil }
    BIO_set_data(bio, Unmanaged.passUnretained(self).toOpaque())
    BIO_set_init(bio, 1)
    return bio
  }

  private static func owner(of bio: OpaquePointer?) -> SocketBuffers {
    Unmanaged.fromOpaque(BIO_get_data(bio)).takeUnretainedValue()
  }

  /// The address of the `BIO_METHOD` whose callbacks connect OpenSSL to a `SocketBuffers`, or 0 if it could
  /// not be created.
  private static let method: UInt = {
    guard let method = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "buffers") else { return 0 }
    BIO_meth_set_write(method) { bio, bytes, count in
      SocketBuffers.owner(of: bio).append(UnsafeRawBufferPointer(start: bytes, count: Int(count)))
      return count
    }
    BIO_meth_set_read(method) { bio, bytes, capacity in
      let count: Int = SocketBuffers.owner(of: bio).take(
        into: UnsafeMutableRawBufferPointer(start: bytes, count: Int(capacity)))
      let retryFlags: Int32 = BIO_FLAGS_READ | BIO_FLAGS_SHOULD_RETRY
      guard count > 0 else {
        BIO_set_flags(bio, retryFlags)
        return -1
      }
      BIO_clear_flags(bio, retryFlags)
      return Int32(count)
    }
    BIO_meth_set_ctrl(method) { _, command, _, _ in command == BIO_CTRL_FLUSH ? 1 : 0 }
    return UInt(bitPattern: method)
  }()
}
