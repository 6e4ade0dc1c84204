# Written by tools/editor_stubs.py.
from paddle.distributed.fleet.fleet import Fleet as _Fleet

_fleet: _Fleet
all_reduce = _fleet.all_reduce
barrier_worker = _fleet.barrier_worker
distributed_model = _fleet.distributed_model
distributed_optimizer = _fleet.distributed_optimizer
distributed_scaler = _fleet.distributed_scaler
get_hybrid_communicate_group = _fleet.get_hybrid_communicate_group
get_trainer_endpoints = _fleet.get_trainer_endpoints
init = _fleet.init
init_coordinator = _fleet.init_coordinator
init_server = _fleet.init_server
init_worker = _fleet.init_worker
is_coordinator = _fleet.is_coordinator
is_first_worker = _fleet.is_first_worker
is_server = _fleet.is_server
is_worker = _fleet.is_worker
load_inference_model = _fleet.load_inference_model
load_model = _fleet.load_model
load_one_table = _fleet.load_one_table
local_rank = _fleet.local_rank
make_fl_strategy = _fleet.make_fl_strategy
node_num = _fleet.node_num
nranks = _fleet.nranks
rank = _fleet.rank
run_server = _fleet.run_server
save_cache_model = _fleet.save_cache_model
save_cache_table = _fleet.save_cache_table
save_dense_params = _fleet.save_dense_params
save_inference_model = _fleet.save_inference_model
save_one_table = _fleet.save_one_table
save_persistables = _fleet.save_persistables
server_num = _fleet.server_num
shrink = _fleet.shrink
split_files = _fleet.split_files
stop_worker = _fleet.stop_worker
util = _fleet.util
worker_endpoints = _fleet.worker_endpoints
worker_index = _fleet.worker_index
worker_num = _fleet.worker_num
world_size = _fleet.world_size
