import CNearbyLinux
import Glibc

/// Reports, without polling, that links or addresses changed or that the machine woke from sleep. Nodes and
/// `MulticastGroups` use it to adapt to a new network.
///
/// It must be created and stopped under its event loop's lock, and `onChange` runs under that lock.
package final class NetworkWatch {
  /// The delay between a change and its report, so that a burst of changes is reported once.
  private static let debounceTime: Duration = .milliseconds(250)

  private let loop: EventLoop
  private let onChange: (_ didSleep: Bool) -> Void
  private var watches: [EventLoop.Token] = []
  private var timer: EventLoop.Token?
  private var didSleep: Bool = false

  /// Starts to watch. `didSleep` is true if the wall clock jumped, which usually means that the machine
  /// slept.
  package init(loop: EventLoop, onChange: @escaping (_ didSleep: Bool) -> Void) throws(SystemError) {
    self.loop = loop
    self.onChange = onChange
    let routing: Descriptor = try Self.subscribe()
    let clock = Descriptor(
      owning: try systemCall("watch for sleep") {
        timerfd_create(CLOCK_REALTIME, Int32(TFD_CLOEXEC | TFD_NONBLOCK))
      })
    Self.arm(clock)
    var known: [NetworkInterface] = NetworkInterface.all()
    watches.append(
      try loop.watch(routing, for: .readable) { [weak self] _ in
        Self.drain(routing)
        // Netlink also reports renewed IPv6 addresses and Wi-Fi scans. Those are frequent and change nothing,
        // so the interfaces are compared.
        let current: [NetworkInterface] = NetworkInterface.all()
        if current != known { self?.noteChange() }
        known = current
      })
    watches.append(
      try loop.watch(clock, for: .readable) { [weak self] _ in
        Self.drain(clock)
        Self.arm(clock)
        self?.didSleep = true
        self?.noteChange()
      })
  }

  package func stop() {
    for watch in watches { loop.unwatch(watch) }
    loop.cancelTimer(timer)
  }

  private func noteChange() {
    guard timer == nil else { return }
    timer = loop.schedule(after: Self.debounceTime) { [weak self] in
      guard let self else { return }
      timer = nil
      onChange(didSleep)
      didSleep = false
    }
  }

  /// Returns a netlink socket that becomes readable when a link or an address changes. `groups` adds further
  /// `RTMGRP_` event groups.
  static func subscribe(alsoTo groups: Int32 = 0) throws(SystemError) -> Descriptor {
    let action: String = "watch for network changes"
    let type = Int32(SOCK_RAW.rawValue | SOCK_NONBLOCK.rawValue | SOCK_CLOEXEC.rawValue)
    let number: Int32 = try systemCall(action) { socket(AF_NETLINK, type, NETLINK_ROUTE) }
    let descriptor = Descriptor(owning: number)
    var address = sockaddr_nl()
    address.nl_family = UInt16(AF_NETLINK)
    address.nl_groups = UInt32(RTMGRP_LINK | RTMGRP_IPV4_IFADDR | RTMGRP_IPV6_IFADDR | groups)
    try systemCall(action) {
      withUnsafeBytes(of: address) {
        bind(number, $0.baseAddress?.assumingMemoryBound(to: sockaddr.self), socklen_t($0.count))
      }
    }
    return descriptor
  }

  /// Sets the timerfd `clock` so that it never expires, but becomes readable when the wall clock jumps. The
  /// wall clock jumps when the machine wakes.
  private static func arm(_ clock: Descriptor) {
    var never = itimerspec(it_interval: timespec(), it_value: timespec(tv_sec: .max, tv_nsec: 0))
    _ = clock.withNumber {
      timerfd_settime($0, Int32(TFD_TIMER_ABSTIME | TFD_TIMER_CANCEL_ON_SET), &never, nil)
    }
  }

  /// Reads and discards everything that is waiting on a non-blocking descriptor.
  static func drain(_ descriptor: Descriptor) {
    var discarded = [UInt8](repeating: 0, count: 64)
    while descriptor.withNumber({ read($0, &discarded, discarded.count) }) > 0 {}
  }
}
