import NearbyResources
import NearbyPlatform

/// What earlier attempts to deliver one resource to one device have achieved.
/// The protocol cannot resume a file, but whole files need not go twice.
final class DeliveryRecord: Sendable {
  /// A file as it was sent. One that has changed since is another file.
  struct Version: Hashable {
    let path: [UInt8]
    let size: Int64
    let modified: FileTime
  }

  let delivered: Locked<Set<Version>> = Locked([])
  /// Kept so that a receiver which is busy for a while does not cost reading everything each time.
  let digests: Locked<[Version: String]> = Locked([:])
  /// A session that could not be cancelled. Some apps stay busy until it is.
  let abandonedSession: Locked<String?> = Locked(nil)
}

/// The records of the sends that were interrupted most recently.
final class DeliveryRecords: Sendable {
  struct Key: Hashable {
    let resource: ResourceID
    let device: Fingerprint
  }

  private let records: Locked<[(key: Key, record: DeliveryRecord)]> = Locked([])

  func record(for key: Key) -> DeliveryRecord {
    records.withLock { records in
      let record: DeliveryRecord = records.first { $0.key == key }?.record ?? DeliveryRecord()
      records = (records.filter { $0.key != key } + [(key, record)]).suffix(GatewayLimits.unfinishedSends)
      return record
    }
  }

  func forget(_ key: Key) { records.withLock { $0.removeAll { $0.key == key } } }
}
