import CNearbyLinux
import Glibc

/// The process's one observer of the network. It notices, without polling, that the kernel's network tables
/// have changed or that the machine has woken. Nodes, discovery, visibility, the page and LocalSend all follow
/// it, each through its own `NetworkChanges`.
///
/// It holds a thread and descriptors only while something follows it. Any thread may call it.
package final class NetworkObserver: Sendable {
  /// A kernel table whose changes can be followed.
  package enum Topic: Sendable {
    /// The interfaces, their carriers and their addresses.
    case interfaces
    case routes
    /// The hardware addresses of other devices. This table changes often.
    case neighbours

    fileprivate var netlinkGroups: Int32 {
      switch self {
      case .interfaces: RTMGRP_LINK | RTMGRP_IPV4_IFADDR | RTMGRP_IPV6_IFADDR
      case .routes: RTMGRP_IPV4_ROUTE | RTMGRP_IPV6_ROUTE
      case .neighbours: RTMGRP_NEIGH
      }
    }
  }

  /// Everything that has been observed so far. The values only grow.
  struct Totals: Sendable {
    var changes: [Topic: Int] = [:]
    var timeAsleep: Duration = .zero
  }

  private struct State {
    var followerCount: Int = 0
    var loop: EventLoop?
    var watchedTopics: Set<Topic> = []
  }

  package static let shared = NetworkObserver()
  /// The shortest gap between two clocks that counts as sleep, and not as the time that reading them takes.
  private static let shortestSleep: Duration = .milliseconds(100)

  let totals = Watched<Totals>(Totals())
  private let state = Locked<State>(State())

  /// Creates a separate observer. Only a process that spans several network namespaces needs one.
  package init() {}

  /// Starts to follow `topics` and the machine's wakes. No change after this call is missed, so the caller
  /// should read the network's state afterwards.
  package func changes(of topics: Set<Topic> = [.interfaces]) throws(SystemError) -> NetworkChanges {
    try state.withLock { (state) throws(SystemError) in
      do throws(SystemError) {
        try watch(topics, in: &state)
      } catch {
        stopIfUnused(&state)
        throw error
      }
      state.followerCount += 1
    }
    return NetworkChanges(of: topics, from: self)
  }

  func removeFollower() {
    state.withLock { state in
      state.followerCount -= 1
      stopIfUnused(&state)
    }
  }

  /// Tells every follower that the machine has woken after sleeping for `duration`.
  func noteWake(after duration: Duration) { totals.update { $0.timeAsleep += duration } }

  private func watch(_ topics: Set<Topic>, in state: inout State) throws(SystemError) {
    let isFirst: Bool = state.loop == nil
    let loop: EventLoop = if let running = state.loop { running } else { try EventLoop() }
    state.loop = loop
    try loop.locked { () throws(SystemError) in
      if isFirst { try watchForWakes(on: loop) }
      for topic in topics.subtracting(state.watchedTopics) {
        try watch(topic, on: loop)
        state.watchedTopics.insert(topic)
      }
    }
  }

  private func stopIfUnused(_ state: inout State) {
    guard state.followerCount == 0, let loop = state.loop else { return }
    loop.locked { loop.stop() }
    state = State()
  }

  private func watch(_ topic: Topic, on loop: EventLoop) throws(SystemError) {
    let netlink: Descriptor = try Self.subscribe(to: topic)
    var known: [NetworkInterface] = topic == .interfaces ? NetworkInterface.all() : []
    _ = try loop.watch(netlink, for: .readable) { [totals] _ in
      Self.drain(netlink)
      if topic == .interfaces {
        // Netlink also reports renewed IPv6 addresses and Wi-Fi scans. Those are frequent and change nothing,
        // so the interfaces are compared.
        let current: [NetworkInterface] = NetworkInterface.all()
        guard exchange(&known, with: current) != current else { return }
      }
      totals.update { $0.changes[topic, default: 0] += 1 }
    }
  }

  /// The wall clock jumps when the machine wakes, but also when it is set. The continuous clock runs during
  /// sleep and the suspending clock does not, so their difference tells the two apart.
  private func watchForWakes(on loop: EventLoop) throws(SystemError) {
    let timer = Descriptor(
      owning: try systemCall("watch for sleep") {
        timerfd_create(CLOCK_REALTIME, Int32(TFD_CLOEXEC | TFD_NONBLOCK))
      })
    Self.arm(timer)
    var last: (continuous: ContinuousClock.Instant, suspending: SuspendingClock.Instant) = (.now, .now)
    _ = try loop.watch(timer, for: .readable) { [self] _ in
      Self.drain(timer)
      Self.arm(timer)
      let previous = exchange(&last, with: (.now, .now))
      let slept: Duration = (last.continuous - previous.continuous) - (last.suspending - previous.suspending)
      if slept > Self.shortestSleep { noteWake(after: slept) }
    }
  }

  /// Returns a netlink socket that becomes readable when the table of `topic` changes.
  private static func subscribe(to topic: Topic) throws(SystemError) -> Descriptor {
    let action: String = "watch for network changes"
    let type = Int32(SOCK_RAW.rawValue | SOCK_NONBLOCK.rawValue | SOCK_CLOEXEC.rawValue)
    let number: Int32 = try systemCall(action) { socket(AF_NETLINK, type, NETLINK_ROUTE) }
    let descriptor = Descriptor(owning: number)
    var address = sockaddr_nl()
    address.nl_family = UInt16(AF_NETLINK)
    address.nl_groups = UInt32(topic.netlinkGroups)
    try systemCall(action) {
      withUnsafeBytes(of: address) {
        bind(number, $0.baseAddress?.assumingMemoryBound(to: sockaddr.self), socklen_t($0.count))
      }
    }
    return descriptor
  }

  /// Sets the timerfd `timer` so that it never expires, but becomes readable when the wall clock jumps.
  private static func arm(_ timer: Descriptor) {
    var never = itimerspec(it_interval: timespec(), it_value: timespec(tv_sec: .max, tv_nsec: 0))
    _ = timer.withNumber {
      timerfd_settime($0, Int32(TFD_TIMER_ABSTIME | TFD_TIMER_CANCEL_ON_SET), &never, nil)
    }
  }

  /// Reads and discards everything that is waiting on a non-blocking descriptor.
  private static func drain(_ descriptor: Descriptor) {
    var discarded = [UInt8](repeating: 0, count: 64)
    while descriptor.withNumber({ read($0, &discarded, discarded.count) }) > 0 {}
  }
}
