import CNearbyLinux
import Glibc

/// Payload bytes on their way between a file and a socket. Large buffers reuse their storage.
///
/// Invariant behind `@unchecked Sendable`: whoever fills a buffer stops changing it before handing it on.
package final class Buffer: @unchecked Sendable {
  /// The size of pooled storage: one chunk of payload and room for its headers.
  package static let pooledCapacity: Int = (256 + 4) << 10
  /// Smaller buffers come from the heap, so a short record never pins a large block.
  private static let pooledMinimum: Int = 128 << 10
  private static let poolLimit: Int = 48
  private static let pool = Locked<[UInt]>([])

  package let capacity: Int
  /// How many leading bytes are filled.
  package var count: Int = 0 { willSet { precondition(newValue >= 0 && newValue <= capacity) } }
  private let storage: UnsafeMutableRawPointer
  private let isPooled: Bool

  package init(capacity: Int) {
    self.capacity = capacity
    let fits: Bool = (Self.pooledMinimum...Self.pooledCapacity).contains(capacity)
    let block: UnsafeMutableRawPointer? = fits ? Self.takeBlock() : nil
    isPooled = block != nil
    storage = block ?? .allocate(byteCount: max(capacity, 1), alignment: 16)
  }

  package convenience init(copying bytes: some Collection<UInt8>) {
    self.init(capacity: bytes.count)
    withStorage { $0.copyBytes(from: bytes) }
    count = capacity
  }

  deinit {
    guard isPooled else {
      storage.deallocate()
      return
    }
    let address = UInt(bitPattern: storage)
    let kept: Bool = Self.pool.withLock { blocks in
      guard blocks.count < Self.poolLimit else { return false }
      blocks.append(address)
      return true
    }
    if !kept { munmap(storage, Self.pooledCapacity) }
  }

  /// Reads the filled bytes.
  package func withBytes<Result, Failure>(
    _ body: (UnsafeRawBufferPointer) throws(Failure) -> Result
  ) throws(Failure) -> Result {
    defer { withExtendedLifetime(self) {} }
    return try body(UnsafeRawBufferPointer(start: storage, count: count))
  }

  /// Writes anywhere within `capacity`. Set `count` afterwards.
  package func withStorage<Result, Failure>(
    _ body: (UnsafeMutableRawBufferPointer) throws(Failure) -> Result
  ) throws(Failure) -> Result {
    defer { withExtendedLifetime(self) {} }
    return try body(UnsafeMutableRawBufferPointer(start: storage, count: capacity))
  }

  /// Returns pooled storage and free heap pages to the system. For when the process goes idle.
  package static func releaseIdleMemory() {
    let blocks: [UInt] = pool.withLock { blocks in
      defer { blocks = [] }
      return blocks
    }
    for address in blocks { munmap(UnsafeMutableRawPointer(bitPattern: address), pooledCapacity) }
    malloc_trim(0)
  }

  private static func takeBlock() -> UnsafeMutableRawPointer? {
    if let address = pool.withLock({ $0.popLast() }) { return UnsafeMutableRawPointer(bitPattern: address) }
    let block: UnsafeMutableRawPointer? = mmap(
      nil, pooledCapacity, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
    return block == MAP_FAILED ? nil : block
  }
}
